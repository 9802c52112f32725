"""Running a server inside a command's own process."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from msgspec.structs import replace

from runstone.api.platform import Platform, open_platform
from runstone.api.server import listen, serving
from runstone.cli.home_server import HomeServer
from runstone.cli.lifetime import in_thread
from runstone.engine.logs import configure_logging
from runstone.engine.node import open_node, outside_database
from runstone.engine.settings import Settings, load_settings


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
    configure_logging(logging.ERROR)
    hosting = hosted(home, settings, outside_database(), listen("127.0.0.1", 0), worker=worker)
    with in_thread(hosting, settings.worker.drain_seconds) as (_, server):
        yield server
