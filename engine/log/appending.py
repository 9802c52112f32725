"""Writing to the log: hashing a stream's next events, and committing many appends at once."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from runstone.engine.domain.events import Event, chain, wire
from runstone.engine.log.database import CONNECTION_ERRORS, OUTAGES, Pool, Queryable, as_refusal

BATCH_EVENTS = 5_000
BATCH_BYTES = 32 * 2**20
RETRY_SECONDS = 10


class Head(NamedTuple):
    """The last event of a stream, which an append expects to follow."""

    stream: str
    version: int = 0
    hash: bytes = chain.NO_HASH


class Blob(NamedTuple):
    salt: bytes
    data: bytes
    commitment: bytes

    @classmethod
    def of(cls, content: object) -> "Blob":
        salt, data = os.urandom(chain.SALT_BYTES), wire.encode(content)
        return cls(salt, data, chain.commitment(salt, data))


class NewEvent(NamedTuple):
    event: Event
    blob: Blob | None = None


class Conflict(Exception):
    """The stream has moved past the expected head. Nothing was written."""


class Append:
    """Events hashed onto a head, so that none of that work is done under the lock."""

    def __init__(self, after: Head, entries: Sequence[NewEvent]) -> None:
        self.after = after
        self.rows: list[tuple[object, ...]] = []
        self.size = 0
        stream, version, previous = after
        salts = os.urandom(chain.SALT_BYTES * len(entries))
        for (event, blob), offset in zip(entries, range(0, len(salts), chain.SALT_BYTES), strict=True):
            version += 1
            salt, body = salts[offset : offset + chain.SALT_BYTES], wire.encode(event)
            wire_type = wire.WIRE_TYPES[type(event)]
            blob_salt, data, content = blob or (None, None, None)
            hashed = chain.event_hash(
                previous, stream, version, wire_type, chain.commitment(salt, body), content
            )
            self.rows.append((wire_type, salt, body, content, previous, hashed, blob_salt, data))
            self.size += len(body) + len(data or b"")
            previous = hashed
        self.head = Head(stream, version, previous)


async def write(database: Queryable, appends: Sequence[Append]) -> list[int]:
    """Each append's first position, or -1 where it conflicted."""
    columns = zip(*(row for append in appends for row in append.rows), strict=True)
    positions: list[int] = await database.fetchval(
        "SELECT append_events($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        [append.after.stream for append in appends],
        [append.after.version for append in appends],
        [len(append.rows) for append in appends],
        *map(list, columns),
    )
    return positions


class GroupCommit:
    """Commits whatever queued during the last commit, with no timer."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._waiting: deque[tuple[Append, asyncio.Future[int]]] = deque()
        self._committing: asyncio.Task[None] | None = None

    def submit(self, append: Append) -> asyncio.Future[int]:
        position: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((append, position))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return position

    async def _commit_all(self) -> None:
        while self._waiting:
            batch = self._take_batch()
            results = await self._commit([append for append, _ in batch])
            for (_, future), result in zip(batch, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
            # Writers that were just answered get one turn to join the next batch.
            await asyncio.sleep(0)

    async def _commit(self, appends: Sequence[Append]) -> Sequence[int | Exception]:
        try:
            return await self._write_with_retries(appends)
        except OUTAGES as outage:
            return [as_refusal(outage)] * len(appends)
        except Exception as error:
            if len(appends) == 1:
                return [error]
        # The database refused something in the batch, which is no reason to fail its neighbours.
        return [(await self._commit([append]))[0] for append in appends]

    def _take_batch(self) -> list[tuple[Append, asyncio.Future[int]]]:
        batch: dict[str, tuple[Append, asyncio.Future[int]]] = {}
        events = size = 0
        while self._waiting and events < BATCH_EVENTS and size < BATCH_BYTES:
            append = self._waiting[0][0]
            if append.after.stream in batch:
                break
            batch[append.after.stream] = self._waiting.popleft()
            events, size = events + len(append.rows), size + append.size
        return list(batch.values())

    async def _write_with_retries(self, appends: Sequence[Append]) -> list[int]:
        """Safe whether or not the failed try committed: the database recognises an append by its hash."""
        give_up_at = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                return await write(self._pool, appends)
            except CONNECTION_ERRORS:
                if time.monotonic() > give_up_at:
                    raise
                await asyncio.sleep(0.2)
