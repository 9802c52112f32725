"""Small HTTP servers for this machine alone: the gateway's, and stand-ins for providers."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from logging import Logger

from aiohttp import web
from aiohttp.log import server_logger

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_MAX_REQUEST_BYTES = 64_000_000


def http_server(handle: RequestHandler, logger: Logger = server_logger) -> web.Server:
    """It has no socket yet. A handler ends when its client leaves."""
    factory = partial(web.BaseRequest, loop=asyncio.get_running_loop(), client_max_size=_MAX_REQUEST_BYTES)
    return web.Server(
        handle, request_factory=factory, handler_cancellation=True, access_log=None, logger=logger
    )


@asynccontextmanager
async def loopback_server(handle: RequestHandler, *, port: int = 0) -> AsyncIterator[str]:
    """Yield the origin of an HTTP server on 127.0.0.1."""
    runner = web.ServerRunner(http_server(handle), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
