"""The log as the rest of the engine uses it: append to a stream, read a stream, read everything in order."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Any, TypeVar

import msgspec

from runstone.engine.domain.events import wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.appending import Append, Conflict, GroupCommit, Head, NewEvent, write
from runstone.engine.log.database import Connection, Pool, Queryable
from runstone.engine.log.outages import Outages

T = TypeVar("T")

PAGE_EVENTS = 10_000


class StoredEvent(msgspec.Struct, frozen=True, gc=False):
    """A row of the log, undecoded. `content` is None where there is none, it was erased or not asked for."""

    position: int
    time_us: int
    stream: str
    version: int
    wire_type: str
    salt: bytes
    body: bytes
    content_commitment: bytes | None
    previous_hash: bytes
    hash: bytes
    content: bytes | None = None

    def decoded(self) -> Recorded:
        return Recorded(
            self.position, self.time_us, self.stream, self.version, wire.decode(self.wire_type, self.body)
        )

    def content_as(self, shape: type[T]) -> T | None:
        return None if self.content is None else msgspec.json.decode(self.content, type=shape)


_COLUMNS = "position, time_us, stream, version, type, e.salt, body, content_commitment, previous_hash, hash"
_CONTENT = "(SELECT content FROM blobs b WHERE b.position = e.position)"


class EventLog:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.outages = Outages(pool)
        self._group_commit = GroupCommit(pool)

    async def append(self, after: Head, entries: Sequence[NewEvent], *, on: Connection | None = None) -> Head:
        """Durable on return, or with `on` when that transaction commits. Raises Conflict.

        An append inside a transaction holds up every other writer until it ends, so make it last.
        """
        if not entries:
            return after
        append = Append(after, entries)
        position = await self._group_commit.submit(append) if on is None else (await write(on, [append]))[0]
        if position < 0:
            raise Conflict(after.stream)
        return append.head

    async def update(
        self, stream: str, decide: Callable[[list[Recorded]], Sequence[NewEvent]]
    ) -> list[Recorded]:
        """Appends what `decide` makes of a short stream, again after a conflict. Returns the stream."""
        while True:
            stored = await self.read_stream(stream)
            history = [row.decoded() for row in stored]
            if not (entries := decide(history)):
                return history
            with contextlib.suppress(Conflict):
                await self.append(head_of(stream, stored), entries)
                written = await self.read_stream(stream, after=len(stored), limit=len(entries))
                return history + [row.decoded() for row in written]

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.pool.acquire() as connection, connection.transaction():
            yield connection

    async def size(self) -> int:
        return int(await self.pool.fetchval("SELECT size FROM log_head"))

    async def read_stream(
        self,
        stream: str,
        *,
        after: int = 0,
        limit: int | None = None,
        types: Sequence[str] | None = None,
        content: bool = False,
        on: Queryable | None = None,
    ) -> list[StoredEvent]:
        rows = await (on or self.pool).fetch(
            f"SELECT {_COLUMNS}, {_CONTENT if content else 'NULL'} FROM events e"
            " WHERE stream = $1 AND version > $2 AND ($3::text[] IS NULL OR type = ANY($3))"
            " ORDER BY version LIMIT $4",
            stream,
            after,
            types,
            limit,
        )
        return [StoredEvent(*row) for row in rows]

    async def history(self, stream: str) -> list[Recorded]:
        return [row.decoded() for row in await self.read_stream(stream)]

    async def read_versions(
        self, stream: str, versions: Iterable[int], *, content: bool = True
    ) -> dict[int, StoredEvent]:
        # One lookup for each version. Given `= ANY`, the planner may read the whole stream and filter it.
        rows = await self.pool.fetch(
            f"SELECT {_COLUMNS}, {_CONTENT if content else 'NULL'} FROM unnest($2::integer[]) wanted,"
            " LATERAL (SELECT * FROM events WHERE stream = $1 AND version = wanted LIMIT 1) e",
            stream,
            list(versions),
        )
        return {row["version"]: StoredEvent(*row) for row in rows}

    async def versions_of(self, stream: str, types: Sequence[str], *, through: int) -> list[int]:
        query = "SELECT version FROM events WHERE stream = $1 AND version <= $2 AND type = ANY($3) ORDER BY 1"
        return [version for (version,) in await self.pool.fetch(query, stream, through, types)]

    async def read_content(self, stream: str, version: int, shape: type[T]) -> T | None:
        stored = (await self.read_versions(stream, [version])).get(version)
        return stored.content_as(shape) if stored else None


async def lock_head(connection: Connection) -> None:
    """Stops all other appends until the transaction ends."""
    await connection.execute("SELECT FROM log_head FOR UPDATE")


async def read_range(database: Queryable, start: int, stop: int, types: Sequence[str]) -> list[Recorded]:
    """The events of the given types in [start, stop), and any whose type this release does not know."""
    unwanted = list(set(wire.WIRE_TYPES.values()).difference(types))
    rows = await database.fetch(
        "SELECT position, time_us, stream, version, type, body FROM events"
        " WHERE position >= $1 AND position < $2 AND type <> ALL($3::text[]) ORDER BY position",
        start,
        stop,
        unwanted,
    )
    return decode_rows(rows)


def decode_rows(rows: Iterable[Any]) -> list[Recorded]:
    """Rows of position, time_us, stream, version, type and body."""
    decode = wire.decode
    return [Recorded(row[0], row[1], row[2], row[3], decode(row[4], row[5])) for row in rows]


def head_of(stream: str, stored: Sequence[StoredEvent]) -> Head:
    return Head(stream, stored[-1].version, stored[-1].hash) if stored else Head(stream)
