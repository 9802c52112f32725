"""Connections to PostgreSQL, and which of its errors pass by themselves."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import asyncpg

from runstone.engine.errors import Unavailable

if TYPE_CHECKING:
    Connection = asyncpg.Connection[Any] | asyncpg.pool.PoolConnectionProxy[Any]
    Pool = asyncpg.Pool[Any]
else:
    Connection, Pool = asyncpg.Connection, asyncpg.Pool
Queryable = Connection | Pool

CONNECT_TIMEOUT_SECONDS = 5

# The server is away, restarting or out of connections. A commit that met one may or may not have landed.
CONNECTION_ERRORS = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.IdleInTransactionSessionTimeoutError,
)
OUTAGES = (*CONNECTION_ERRORS, asyncpg.InsufficientResourcesError)

_SESSION_SETTINGS = {
    "application_name": "runstone",
    "default_transaction_isolation": "read committed",
    "synchronous_commit": "on",
    # A paused process must not hold the log's head, or a projection's cursor, for ever.
    "idle_in_transaction_session_timeout": "10s",
    # Every query here is short or reads a range by key; compiling one costs more than running it.
    "jit": "off",
    # A prepared query keeps the plan that it got while its table was tiny, until the table is next analysed.
    "enable_seqscan": "off",
}


def as_refusal(outage: BaseException) -> Unavailable:
    if isinstance(outage, asyncpg.DiskFullError):
        message = "The database's disk is full. Nothing was written; an operator must free some space."
        return Unavailable(message, code="STORAGE_FULL")
    return Unavailable(f"The database is not answering: {outage}", code="DATABASE_UNAVAILABLE")


async def connect(url: str) -> "asyncpg.Connection[Any]":
    return await asyncpg.connect(url, server_settings=_SESSION_SETTINGS, timeout=CONNECT_TIMEOUT_SECONDS)


@contextlib.asynccontextmanager
async def own_connection(url: str) -> "AsyncIterator[asyncpg.Connection[Any]]":
    """For session state, such as LISTEN or a session lock, which must never go back to the pool."""
    connection = await connect(url)
    try:
        yield connection
    finally:
        connection.terminate()


@contextlib.asynccontextmanager
async def open_pool(url: str, size: int) -> AsyncIterator[Pool]:
    pool = await asyncpg.create_pool(
        url,
        min_size=1,
        max_size=size,
        server_settings=_SESSION_SETTINGS,
        timeout=CONNECT_TIMEOUT_SECONDS,
        reset=_keep_session,
    )
    try:
        yield pool
    finally:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(pool.close(), 2)


async def _keep_session(_: Connection) -> None:
    """Pooled connections carry no session state, so the default reset would be a wasted round trip."""
