"""What every Runstone process holds, whether it serves the API, runs episodes or both."""

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from runstone.engine.background import in_background
from runstone.engine.catalog.challenges import Challenges
from runstone.engine.errors import InvalidInput
from runstone.engine.log.database import OUTAGES, as_refusal, open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.feed import Feed
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog
from runstone.engine.running.journal import Journals
from runstone.engine.settings import Settings

_WRONG_URL = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
)


@dataclass(frozen=True)
class Node:
    home: Path
    settings: Settings
    url: str
    installation: str
    log: EventLog
    feed: Feed
    journals: Journals
    challenges: Challenges


@contextlib.asynccontextmanager
async def open_database(home: Path, url: str | None) -> AsyncIterator[str]:
    """The URL of a migrated database: the one given, or else the home's own."""
    async with contextlib.nullcontext(url) if url else embedded_postgres(home) as opened:
        try:
            await migrate(opened)
        except _WRONG_URL as error:
            raise InvalidInput(f"RUNSTONE_DATABASE_URL cannot be used: {error}") from None
        except ValueError:
            # The parser's words can quote a password.
            raise InvalidInput(
                "Write RUNSTONE_DATABASE_URL as postgresql://USER:PASSWORD@HOST/NAME."
            ) from None
        except OUTAGES as outage:
            raise as_refusal(outage) from None
        yield opened


def outside_database() -> str | None:
    return os.environ.get("RUNSTONE_DATABASE_URL") or None


@contextlib.asynccontextmanager
async def open_node(home: Path, settings: Settings, database_url: str | None) -> AsyncIterator[Node]:
    async with (
        open_database(home, database_url) as url,
        open_pool(url, settings.database.connections) as pool,
    ):
        log, feed = EventLog(pool), Feed(url)
        installation = await pool.fetchval("SELECT id FROM installation")
        async with in_background(feed=feed.follow):
            yield Node(home, settings, url, installation, log, feed, Journals(log), Challenges(log))
