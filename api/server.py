"""Serving the application on a socket."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn
from litestar.types import ASGIApp

from runstone.api.listener import url_of
from runstone.api.platform import Platform
from runstone.api.request_ids import with_request_ids

CLOSING_SECONDS = 5


class _Server(uvicorn.Server):
    """Uvicorn's own sleeps twice for up to 0.1 s as it stops, which every command would wait for."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.told_to_stop = asyncio.Event()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        try:
            await self.told_to_stop.wait()
        finally:
            ticking.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        closing = asyncio.create_task(super().shutdown(sockets))
        while not (await asyncio.wait([closing], timeout=0.001))[0]:
            if not (self.server_state.connections or self.server_state.tasks):
                closing.cancel()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the caller's, which has a worker to drain as well."""
        yield


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, platform: Platform, listener: socket.socket) -> AsyncIterator[str]:
    config = uvicorn.Config(
        with_request_ids(app),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    server, url = _Server(config), url_of(listener)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield url
    finally:
        server.told_to_stop.set()
        platform.close_waits()
        await task
