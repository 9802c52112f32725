"""Notices connections that have gone silent, as after a failover, and cuts them so that they are replaced.

A timeout cannot tell silence from a long statement, and TCP's keepalive is answered by any proxy. So when a
connection has waited a while and moved no bytes, a new one asks the server whether it is working for it.
"""

import asyncio
import contextlib
import functools
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import asyncpg
import structlog

TICK_SECONDS = 0.5
# Time is counted in ticks, so that a process which was itself held up does not blame the database.
PING_AFTER = 6
ASK_AFTER = 4
CUT_AFTER = 12
# For when the server cannot be asked, or a proxy may still be passing on a large transfer.
CUT_IN_DOUBT_AFTER = 40

# The option that gives a TCP socket's counters, and where in it the bytes sent and received are.
_COUNTERS = (0x106, (64, 88)) if sys.platform == "darwin" else (socket.TCP_INFO, (120, 128))

if TYPE_CHECKING:
    PlainConnection = asyncpg.Connection[Any]
else:
    PlainConnection = asyncpg.Connection


def _watched(operation: Callable[..., Awaitable[Any]]) -> Any:
    @functools.wraps(operation)
    async def watched(connection: "WatchedConnection", *arguments: Any, **options: Any) -> Any:
        connection.waiting += 1
        try:
            if connection.ping:
                await asyncio.wait([connection.ping])
            # Counted only now, or waiting behind a ping that gets no answer would put off the cut.
            connection.begun += 1
            return await operation(connection, *arguments, **options)
        except Exception:
            if connection.was_cut:
                raise ConnectionError("the connection went silent.") from None
            raise
        finally:
            connection.waiting -= 1

    return watched


class WatchedConnection(PlainConnection):
    """Counts its operations, which is all that watching costs a query."""

    begun = waiting = 0
    was_cut = False
    ping: asyncio.Task[None] | None = None

    execute = _watched(PlainConnection.execute)
    executemany = _watched(PlainConnection.executemany)
    fetch = _watched(PlainConnection.fetch)
    fetchrow = _watched(PlainConnection.fetchrow)
    fetchval = _watched(PlainConnection.fetchval)
    fetchmany = _watched(PlainConnection.fetchmany)
    copy_records_to_table = _watched(PlainConnection.copy_records_to_table)
    close = _watched(PlainConnection.close)
    # After a query is cancelled, the pool waits for the server to acknowledge it.
    _cancel = _watched(PlainConnection._cancel)  # type: ignore[attr-defined]


class _Line:
    """A connection, the server's process for it, and for how many ticks it has not moved."""

    def __init__(self, connection: WatchedConnection, backend: str) -> None:
        self.connection, self.backend = connection, backend
        self.still = 0
        self.is_unserved = self.is_transferring = False
        internals: Any = connection
        self._protocol, self._transport = internals._protocol, internals._transport
        self._seen: tuple[int, bool] = (0, False)
        self._moved: object = None

    @property
    def is_waiting(self) -> bool:
        return bool(self.connection.waiting or self.connection.ping)

    @property
    def is_overdue(self) -> bool:
        is_sure = self.is_unserved and not self.is_transferring
        return self.still >= (CUT_AFTER if is_sure else CUT_IN_DOUBT_AFTER)

    def look(self) -> None:
        seen, moved = (self.connection.begun, self.is_waiting), self._bytes_moved()
        if seen != self._seen or (self.is_waiting and moved != self._moved):
            self.is_transferring = seen == self._seen
            self.still, self.is_unserved = 0, False
        else:
            self.still += 1
        self._seen, self._moved = seen, moved
        # The server's own timeout covers a transaction, and a ping would put it off.
        if self.still >= PING_AFTER and not self.is_waiting and not self.connection.is_in_transaction():
            self.connection.ping = asyncio.create_task(self._ping())

    def cut(self) -> None:
        self.connection.was_cut = True
        self.connection.terminate()
        self.wake_writer()

    def wake_writer(self) -> None:
        """asyncpg leaves a COPY waiting for room to write, even on a connection that has closed."""
        self._protocol.resume_writing()

    async def _ping(self) -> None:
        try:
            await PlainConnection.execute(self.connection, "SELECT")
        except Exception:
            self.connection.terminate()
        finally:
            self.connection.ping, self.still = None, 0

    def _bytes_moved(self) -> object:
        option, offsets = _COUNTERS
        counters = b""
        # A Unix socket has no such counters.
        with contextlib.suppress(OSError):
            counters = self._transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, option, 256)
        return self._transport.get_write_buffer_size(), [counters[at : at + 8] for at in offsets]


# Names a server process, in a way that no process of a restarted or promoted server shares.
BACKEND = "concat({pid}, ' ', extract(epoch FROM pg_postmaster_start_time()))"


class Watchdog:
    """Watches one process's connections to one database. `dial` makes a connection that is not watched."""

    def __init__(self, dial: Callable[[], Awaitable[PlainConnection]]) -> None:
        self._dial = dial
        self._lines: list[_Line] = []
        self._abandoned: set[str] = set()
        self._asking: asyncio.Task[None] | None = None

    @property
    def hears_silence(self) -> bool:
        return any(each.is_unserved and each.still > ASK_AFTER + 1 for each in self._lines)

    def watch(self, connection: WatchedConnection, backend: str) -> None:
        if not self._lines:
            self._tick_later()
        self._lines.append(_Line(connection, backend))

    def _tick_later(self) -> None:
        asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        for line in list(self._lines):
            if line.connection.is_closed():
                line.wake_writer()
                self._lines.remove(line)
        if self._lines:
            self._tick_later()
        for line in self._lines:
            line.look()
        stalled = [each for each in self._lines if each.is_waiting and each.still >= ASK_AFTER]
        if overdue := [line for line in stalled if line.is_overdue]:
            structlog.get_logger().warning("silent database connections cut", connections=len(overdue))
        for line in overdue:
            line.cut()
            self._abandoned.add(line.backend)
        if (stalled or self._abandoned) and (self._asking is None or self._asking.done()):
            self._asking = asyncio.create_task(self._ask(stalled))

    async def _ask(self, stalled: list[_Line]) -> None:
        """Also ends the server's side of what was cut, which may hold locks."""
        backend, abandoned = BACKEND.format(pid="pid"), list(self._abandoned)
        try:
            connection = await self._dial()
            try:
                rows = await connection.fetch(
                    f"SELECT {backend}, wait_event,"
                    f" CASE WHEN {backend} = ANY($1) THEN pg_terminate_backend(pid) END"
                    " FROM pg_stat_activity WHERE usename = session_user",
                    abandoned,
                    timeout=CUT_AFTER * TICK_SECONDS,
                )
            finally:
                connection.terminate()
        except Exception:
            return
        self._abandoned.difference_update(abandoned)
        waits = {row[0]: row[1] for row in rows}
        for line in stalled:
            wait = waits.get(line.backend, "ClientRead")
            line.is_unserved = wait == "ClientRead" and line.still >= ASK_AFTER
            if wait not in ("ClientRead", "ClientWrite"):
                line.still = 0
