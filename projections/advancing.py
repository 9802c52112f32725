"""Moving generations forward: one batch of events, its rows and the cursor, in one commit."""

import contextlib
from bisect import bisect_left
from collections.abc import AsyncIterator, Sequence
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import asyncpg
import structlog

from runstone.engine.domain.events import Event, wire
from runstone.engine.domain.events.registry import with_released
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import OUTAGES, Connection, Queryable
from runstone.engine.log.store import read_range
from runstone.projections import generations
from runstone.projections.generations import Generation, Role
from runstone.projections.projection import Projection
from runstone.projections.rows import as_key

BATCH_EVENTS = 10_000

# A row lock would not do. Other sessions can see a flip's rows an instant before they are told to forget
# which tables the schema's name stood for, and a lock like this one is released only after that.
LOCK_LIVE = "SELECT pg_advisory_xact_lock(hashtext('runstone live projections'))"

# What a crash loses is read again. And a plan made while a table was small must still do when it is large.
_SETTINGS = "SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off"

_logger = structlog.get_logger()


class Batch(NamedTuple):
    """The events in [start, stop) that some projections read, decoded once for all of them."""

    start: int
    stop: int
    events: list[Recorded]
    shapes: list[type[Event]]

    @classmethod
    async def read(cls, db: Queryable, projections: Sequence[Projection], start: int, stop: int) -> "Batch":
        types = wire.wire_types(*(shape for projection in projections for shape in projection.reads))
        events = await read_range(db, start, stop, types)
        return cls(start, stop, events, [type(recorded.event) for recorded in events])

    def unread_by(self, projection: Projection, position: int) -> list[Recorded]:
        wanted = frozenset(with_released(*projection.reads))
        first = bisect_left(self.events, position, key=attrgetter("position"))
        return list(compress(self.events[first:], map(wanted.__contains__, self.shapes[first:])))


class Unhandled(Exception):
    """A projection, or the decoder, raised on a batch that begins at `start`. Nothing was written."""

    def __init__(self, start: int) -> None:
        self.start = start


async def advance(
    connection: Connection, projections: Sequence[Projection], role: Role, batch: Batch | None = None
) -> dict[str, Generation]:
    """Commits the next batch, which the caller may have read already, and says where the generations stand.

    A projection that cannot handle an event stops just before it and is marked halted. The rest go on.
    """
    try:
        async with _writing(connection, role):
            return await apply_batch(connection, projections, role, batch=batch)
    except Unhandled:
        return {each.name: await _advance_up_to_fault(connection, each, role) for each in projections}


async def apply_batch(
    connection: Connection,
    projections: Sequence[Projection],
    role: Role,
    *,
    size: int | None = None,
    batch: Batch | None = None,
) -> dict[str, Generation]:
    """As `advance`, but inside the caller's transaction, and raising Unhandled."""
    found = await generations.lock(connection, role, [each.name for each in projections])
    behind = [
        each
        for each in projections
        if found[each.name].lag and found[each.name].code_version == each.code_version
    ]
    if not behind:
        return found
    start = min(found[each.name].position for each in behind)
    try:
        if batch is None or not batch.start <= start < batch.stop:
            stop = min(start + (size or BATCH_EVENTS), found[behind[0].name].log_size)
            batch = await Batch.read(connection, behind, start, stop)
        behind = [each for each in behind if found[each.name].position < batch.stop]
        for projection in behind:
            generation = found[projection.name]
            if unread := batch.unread_by(projection, generation.position):
                await projection.apply(connection, generations.schema_of(projection.name, role), unread)
            generation.position, generation.halted = batch.stop, None
    except Exception as error:
        if _may_pass(error):
            raise
        raise Unhandled(start) from error
    await connection.execute(
        "UPDATE projection_generations SET position = $3, halted = NULL"
        " WHERE role = $1 AND name = ANY($2::text[])",
        role,
        [each.name for each in behind],
        batch.stop,
    )
    return found


@contextlib.asynccontextmanager
async def _writing(connection: Connection, role: Role) -> AsyncIterator[None]:
    async with connection.transaction():
        await connection.execute(f"{_SETTINGS}; {LOCK_LIVE}" if role == "live" else _SETTINGS)
        yield


async def _advance_up_to_fault(connection: Connection, projection: Projection, role: Role) -> Generation:
    """Halves the batch until it goes through, or is the one event at fault. Callers come back for more."""
    size = BATCH_EVENTS
    while True:
        try:
            async with _writing(connection, role):
                return (await apply_batch(connection, [projection], role, size=size))[projection.name]
        except Unhandled as unhandled:
            if size == 1:
                return await _halt(connection, projection, role, unhandled)
            size //= 2


async def _halt(
    connection: Connection, projection: Projection, role: Role, unhandled: Unhandled
) -> Generation:
    cause = unhandled.__cause__
    _logger.error("projection halted", projection=projection.name, position=unhandled.start, exc_info=cause)
    await connection.execute(
        "UPDATE projection_generations SET halted = $4 WHERE name = $1 AND role = $2 AND position = $3",
        projection.name,
        role,
        unhandled.start,
        as_key(f"{type(cause).__name__}: {cause}"),
    )
    return (await generations.read(connection, role))[projection.name]


def _may_pass(error: Exception) -> bool:
    """asyncpg reports an argument that it cannot encode as both an InterfaceError and a ValueError."""
    return isinstance(error, (*OUTAGES, asyncpg.TransactionRollbackError)) and not isinstance(
        error, ValueError
    )
