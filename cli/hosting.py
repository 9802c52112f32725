"""Running a server inside a command's own process."""

import asyncio
import contextlib
import logging
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from runstone.api.listener import listen
from runstone.api.platform import Platform, open_platform
from runstone.cli.collector import importing
from runstone.cli.home_server import HomeServer
from runstone.cli.lifetime import in_thread
from runstone.engine.errors import Unavailable
from runstone.engine.log.database import explaining_failures
from runstone.engine.logs import configure_logging
from runstone.engine.node import open_node, outside_database
from runstone.engine.settings import Settings, load_settings
from runstone.engine.worker.jobs import Takes

# How long a command that is interrupted lets its calls in flight land.
DRAIN_SECONDS = 1


@contextlib.asynccontextmanager
async def hosted(
    home: Path,
    settings: Settings,
    database_url: str | None,
    listener: socket.socket,
    *,
    worker: bool,
    takes: Takes = "anyones",
    creates: bool = True,
) -> AsyncIterator[tuple[Platform, HomeServer]]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(listener)
        # Runs at the first wait below, which is for PostgreSQL to start.
        loading = asyncio.get_running_loop().call_soon(_load_worker if worker else _load_server)
        stack.callback(loading.cancel)
        with explaining_failures():
            node = await stack.enter_async_context(open_node(home, settings, database_url, creates=creates))
            platform = await stack.enter_async_context(open_platform(node, takes if worker else None))
        # In a thread, so that the worker can start its first container meanwhile.
        await asyncio.to_thread(_load_server)
        from runstone.api.app import AppInParts, create_app
        from runstone.api.server import serving

        app = create_app(platform) if takes == "anyones" else AppInParts(platform)
        url = await stack.enter_async_context(serving(app, platform, listener))
        yield platform, HomeServer(url, platform.operator_secret)


@cache
def _load_server() -> None:
    with importing():
        import_module("runstone.api.app")
        import_module("runstone.api.server")


@cache
def _load_worker() -> None:
    with importing():
        # Half of aiohttp's import is OpenSSL reading certificates, which another core can do.
        with ThreadPoolExecutor(1) as aside:
            aside.submit(import_module, "aiohttp")
            import_module("pgqueuer")
        import_module("runstone.engine.worker.worker")


@contextlib.contextmanager
def own_server(home: Path, *, worker: bool, idle: bool, creates: bool) -> Iterator[Callable[[], HomeServer]]:
    """Yields a function that gives the server, or raises what is wrong while answers wait to be recorded."""
    settings = load_settings(home)
    settings = replace(settings, worker=replace(settings.worker, drain_seconds=DRAIN_SECONDS))
    configure_logging(logging.ERROR)
    hosting = hosted(
        *(home, settings, outside_database(), listen("127.0.0.1", 0)),
        worker=worker,
        takes="none" if idle else "its_own",
        creates=creates,
    )
    with in_thread(hosting, DRAIN_SECONDS) as (platform, server):

        def find() -> HomeServer:
            if outage := platform.log.outages.current:
                raise Unavailable(outage.message, code=outage.code)
            return server

        yield find


@contextlib.contextmanager
def scratch_server(home: Path) -> Iterator[HomeServer]:
    """With the home's settings, on a temporary database."""
    settings = load_settings(home)
    with tempfile.TemporaryDirectory(prefix="runstone-scratch-") as folder:
        hosting = hosted(Path(folder), settings, None, listen("127.0.0.1", 0), worker=True, takes="none")
        with in_thread(hosting) as (_, server):
            yield server
