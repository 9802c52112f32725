"""A private PostgreSQL in the home, which runs for as long as some process on that home needs it."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import structlog

from runstone.engine.errors import Unavailable
from runstone.engine.log.cluster import Cluster, refusing_os_errors, version_in

WATCH_SECONDS = 0.5


def cluster_folder(home: Path) -> Path:
    return home.resolve() / "postgres"


def embedded_version(home: Path) -> int | None:
    """None if the home has no database."""
    with refusing_os_errors():
        return version_in(cluster_folder(home))


@contextlib.asynccontextmanager
async def embedded_postgres(home: Path) -> AsyncIterator[str]:
    """Yields the database's URL. Meanwhile, a server that dies is restarted. The last one out stops it."""
    async with running_cluster(cluster_folder(home)) as cluster:
        watcher = asyncio.create_task(_keep_running(cluster))
        try:
            yield cluster.url
        finally:
            watcher.cancel()


@contextlib.asynccontextmanager
async def running_cluster(folder: Path, *, alone: bool = False) -> AsyncIterator[Cluster]:
    with refusing_os_errors():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        cluster = Cluster(folder, alone=alone)
    with _leaving_if_killed(folder):
        try:
            await asyncio.to_thread(cluster.ensure_running)
            yield cluster
        finally:
            await asyncio.shield(asyncio.to_thread(cluster.leave))


@contextlib.contextmanager
def _leaving_if_killed(folder: Path) -> Iterator[None]:
    """A shell waits on a pipe, which closes however this process dies, and then leaves in its place."""
    leave = (sys.executable, "-m", Cluster.__module__, str(folder))
    with subprocess.Popen(
        ("/bin/sh", "-c", 'read -r _ || exec "$@"', "runstone-database-guard", *leave),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as guard:
        try:
            yield
        finally:
            guard.kill()


async def _keep_running(cluster: Cluster) -> None:
    is_down = False
    while True:
        await asyncio.sleep(5 * WATCH_SECONDS if is_down else WATCH_SECONDS)
        try:
            await asyncio.to_thread(cluster.ensure_running)
            is_down = False
        except Unavailable as refusal:
            if not is_down:
                structlog.get_logger().warning("database_restart_failed", reason=refusal.message)
            is_down = True
