"""Running a server inside a command's own process."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

import uvloop
from msgspec.structs import replace

from runstone.api.platform import Platform, open_platform
from runstone.api.server import listen, serving
from runstone.cli.connection import HomeServer
from runstone.engine.logs import configure_logging
from runstone.engine.node import open_node, outside_database
from runstone.engine.settings import Settings, load_settings

T = TypeVar("T")


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    # Every open stream and model call is a descriptor, and the usual soft limit is only 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
    # Imported modules live for good, so the collector need never walk them again.
    gc.freeze()
    return uvloop.run(main)


async def until_signalled() -> None:
    """The first SIGINT or SIGTERM asks for an orderly stop. A second one ends the process at once."""
    loop, asked = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, asked.set)
    await asked.wait()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)


@contextlib.asynccontextmanager
async def hosted(
    home: Path, settings: Settings, database_url: str | None, listener: socket.socket, *, worker: bool
) -> AsyncIterator[tuple[Platform, HomeServer]]:
    with listener:
        async with (
            open_node(home, settings, database_url) as node,
            open_platform(node, with_worker=worker) as platform,
            serving(platform, listener) as url,
        ):
            yield platform, HomeServer(url, platform.operator_secret)


@contextlib.contextmanager
def own_server(home: Path, *, worker: bool, idle: bool) -> Iterator[HomeServer]:
    settings = load_settings(home)
    episodes = 0 if idle else settings.worker.episodes
    settings = replace(settings, worker=replace(settings.worker, episodes=episodes, drain_seconds=1))
    with in_thread(hosted(home, settings, outside_database(), listen("127.0.0.1", 0), worker=worker)) as (
        _,
        server,
    ):
        yield server


@contextlib.contextmanager
def in_thread(context: contextlib.AbstractAsyncContextManager[T]) -> Iterator[T]:
    """Keeps an async context open on a loop of its own, while the command goes on in this thread."""
    configure_logging(logging.ERROR)
    opened: Future[T] = Future()
    finished: Future[None] = Future()

    async def keep_open() -> None:
        try:
            async with context as value:
                opened.set_result(value)
                await asyncio.wrap_future(finished)
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)

    thread = threading.Thread(target=lambda: run_loop(keep_open()), daemon=True)
    thread.start()
    # SIGTERM must unwind as Ctrl-C does, or the database that this process started would stay up.
    is_main = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        yield opened.result()
    finally:
        finished.set_result(None)
        thread.join()
        if is_main:
            signal.signal(signal.SIGTERM, earlier)
