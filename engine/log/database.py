"""Connections to PostgreSQL, and which of its errors pass by themselves."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakValueDictionary

import asyncpg

from runstone.engine.errors import InvalidInput, Unavailable
from runstone.engine.log.address import Address, UnusableUrl, read_address
from runstone.engine.log.watchdog import BACKEND, Watchdog, WatchedConnection

if TYPE_CHECKING:
    Connection = asyncpg.Connection[Any] | asyncpg.pool.PoolConnectionProxy[Any]
    Pool = asyncpg.Pool[Any]
else:
    Connection, Pool = asyncpg.Connection, asyncpg.Pool
Queryable = Connection | Pool

ANSWER_SECONDS = 2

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
# A server is read-only for a while during a failover, and some hosts make it so when its disk is full.
OUTAGES = (*CONNECTION_ERRORS, asyncpg.InsufficientResourcesError, asyncpg.ReadOnlySQLTransactionError)
_WRONG_URL = (
    UnusableUrl,
    asyncpg.ClientConfigurationError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
)

_SESSION_SETTINGS = {
    "default_transaction_isolation": "read committed",
    "synchronous_commit": "on",
    # A paused process must not hold the log's head, or a projection's cursor, for ever.
    "idle_in_transaction_session_timeout": "10s",
    # The watchdog pings idle connections, so this ends only those of a process that is gone or paused.
    "idle_session_timeout": "30s",
    # Neither timeout runs in the middle of a query's messages, which is where a host may vanish.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # Every query here is short or reads a range by key; compiling one costs more than running it.
    "jit": "off",
    # A prepared query keeps the plan that it got while its table was tiny, until the table is next analysed.
    "enable_seqscan": "off",
}
# Sent once connected, since PgBouncer refuses settings in the start-up message.
_BEGIN_SESSION = (
    f"SELECT {BACKEND.format(pid='pg_backend_pid()')}, count(set_config(name, value, false))"
    " FROM unnest($1::text[], $2::text[]) setting (name, value)"
)

_watchdogs: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], Watchdog] = WeakValueDictionary()


def as_refusal(outage: BaseException) -> Unavailable:
    if isinstance(outage, asyncpg.DiskFullError):
        message = "The database's disk is full. Nothing was written; an operator must free some space."
        return Unavailable(message, code="STORAGE_FULL")
    reason = str(outage) or "it took too long."
    return Unavailable(f"The database is not answering: {reason}", code="DATABASE_UNAVAILABLE")


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    """For a process's first contact with its database, where the URL itself may be at fault."""
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise InvalidInput(
            f"The database's certificate is not trusted: {error.verify_message.rstrip('.')}. Give the host's"
            " certificate authority in RUNSTONE_DATABASE_URL, as sslrootcert=FILE, and its name as the host."
        ) from None
    except _WRONG_URL as error:
        raise InvalidInput(f"RUNSTONE_DATABASE_URL cannot be used: {error}") from None
    except OUTAGES as outage:
        raise as_refusal(outage) from None
    except asyncpg.PostgresError as error:
        raise Unavailable(f"The database refused: {error}", code="DATABASE_UNAVAILABLE") from None


async def is_answering(pool: Pool, url: str) -> bool:
    """False while any of this process's connections is silent, and never slow to say so."""
    return not _watchdog_of(url).hears_silence and await done_within(ANSWER_SECONDS, pool.execute("SELECT"))


async def done_within(seconds: float, query: Awaitable[object]) -> bool:
    """Cancelling a late query would wait for the server to acknowledge, so it is left to the watchdog."""
    task = asyncio.ensure_future(query)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    await asyncio.wait([task], timeout=seconds)
    return task.done() and not task.exception()


def _watchdog_of(url: str) -> Watchdog:
    fresh = Watchdog(lambda: _dial(read_address(url)))
    return _watchdogs.setdefault((asyncio.get_running_loop(), url), fresh)


async def _dial(address: Address) -> WatchedConnection:
    """As in libpq, each of several hosts gets the whole timeout."""
    dial: Callable[[str], Awaitable[Any]] = partial(
        asyncpg.connect,
        password=address.password,
        timeout=address.connect_timeout,
        connection_class=WatchedConnection,
        server_settings={"application_name": address.settings.get("application_name", "runstone")},
    )
    *first, last = address.hosts.split(",")
    for host in first:
        with contextlib.suppress(*CONNECTION_ERRORS, asyncpg.TargetServerAttributeNotMatched):
            return cast(WatchedConnection, await dial(address.url(host)))
    try:
        return cast(WatchedConnection, await dial(address.url(last)))
    except asyncpg.TargetServerAttributeNotMatched as error:
        raise ConnectionError(str(error)) from None


async def _connect(url: str, **_from_the_pool: object) -> WatchedConnection:
    address = read_address(url)
    connection, settings = await _dial(address), address.settings | _SESSION_SETTINGS
    try:
        backend = await connection.fetchval(
            _BEGIN_SESSION, list(settings), list(settings.values()), timeout=address.connect_timeout
        )
    except BaseException as error:
        connection.terminate()
        if isinstance(error, asyncpg.UndefinedObjectError | asyncpg.InvalidParameterValueError):
            is_old = connection.get_server_version().major < 14
            raise UnusableUrl("Runstone needs PostgreSQL 14 or later." if is_old else str(error)) from None
        raise
    _watchdog_of(url).watch(connection, backend)
    return connection


@contextlib.asynccontextmanager
async def own_connection(url: str) -> "AsyncIterator[asyncpg.Connection[Any]]":
    """For session state, such as LISTEN or a session lock, which must never go back to the pool."""
    connection = await _connect(url)
    try:
        yield connection
    finally:
        connection.terminate()


@contextlib.asynccontextmanager
async def open_pool(url: str, size: int) -> AsyncIterator[Pool]:
    connect: Any = _connect
    # Kept through an outage that cuts every connection, so that it can end their sessions afterwards.
    _watchdog = _watchdog_of(url)
    pool = await asyncpg.create_pool(url, min_size=0, max_size=size, connect=connect, reset=_keep_session)
    try:
        yield pool
    finally:
        with contextlib.suppress(*CONNECTION_ERRORS):
            await asyncio.wait_for(pool.close(), 2)


async def _keep_session(_: Connection) -> None:
    """Pooled connections carry no session state, so the default reset would be a wasted round trip."""
