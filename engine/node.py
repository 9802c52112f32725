"""What every Runstone process holds, whether it serves the API, runs episodes or both."""

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from runstone.engine.background import in_background
from runstone.engine.catalog.challenges import ChallengeCatalog
from runstone.engine.errors import NotFound
from runstone.engine.log.database import explaining_failures, open_pool, own_connection
from runstone.engine.log.embedded import embedded_postgres, embedded_version
from runstone.engine.log.feed import Feed
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog
from runstone.engine.running.journals import Journals
from runstone.engine.settings import Settings


@dataclass(frozen=True)
class Node:
    home: Path
    settings: Settings
    url: str
    installation: str
    log: EventLog
    feed: Feed
    journals: Journals
    challenges: ChallengeCatalog


@contextlib.asynccontextmanager
async def open_database(home: Path, url: str | None) -> AsyncIterator[str]:
    """The URL of a migrated database: the one given, or else the home's own."""
    async with contextlib.nullcontext(url) if url else embedded_postgres(home) as opened:
        with explaining_failures():
            await migrate(opened)
        yield opened


async def _require_installation(home: Path, url: str | None) -> None:
    """Makes nothing. An empty answer, or a new key, would hide that the wrong place was asked."""
    if url:
        with explaining_failures():
            async with own_connection(url) as connection:
                exists = await connection.fetchval("SELECT to_regclass('installation') IS NOT NULL")
    else:
        exists = embedded_version(home) is not None
    if not exists:
        raise NotFound(
            f"{'The database in RUNSTONE_DATABASE_URL' if url else home} holds no Runstone installation."
            " To reach one, set RUNSTONE_URL or RUNSTONE_HOME. To make one here, publish a challenge or run"
            " `runstone serve`.",
            code="NO_INSTALLATION",
        )


def outside_database() -> str | None:
    return os.environ.get("RUNSTONE_DATABASE_URL") or None


@contextlib.asynccontextmanager
async def open_node(
    home: Path, settings: Settings, database_url: str | None, *, creates: bool = True
) -> AsyncIterator[Node]:
    if not creates:
        await _require_installation(home, database_url)
    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(open_database(home, database_url))
        with explaining_failures():
            pool = await stack.enter_async_context(open_pool(url, settings.database.connections))
            installation = await pool.fetchval("SELECT id FROM installation")
        log, feed = EventLog(pool), Feed(url)
        await stack.enter_async_context(in_background(feed=feed.follow))
        yield Node(home, settings, url, installation, log, feed, Journals(log), ChallengeCatalog(log))
