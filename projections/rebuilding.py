"""Filling a generation while the live one serves, and putting it in the live one's place.

Each function takes the connection that holds the lock on jobs. All of them are safe to stop at any point.
"""

import asyncio
import contextlib
import gc
from collections.abc import Coroutine, Iterable, Iterator, Sequence

from runstone.engine.domain.events import wire
from runstone.engine.errors import WrongState
from runstone.engine.log.database import Connection, Pool
from runstone.projections import advancing, generations
from runstone.projections.advancing import Batch
from runstone.projections.generations import Generation, Role
from runstone.projections.leaderboard.differences import differences
from runstone.projections.projection import Projection

# Projections written at once, so that PostgreSQL stores one's rows while Python folds another's.
LANES = 3
BATCHES_AHEAD = 1


async def rebuild(pool: Pool, connection: Connection, projections: Sequence[Projection]) -> None:
    await _build_next(pool, connection, projections)
    await _flip(connection, projections, "next")


async def roll_back(pool: Pool, connection: Connection, projections: Sequence[Projection]) -> None:
    await _fill(pool, projections, "previous")
    await _flip(connection, projections, "previous")


async def dry_run(pool: Pool, connection: Connection, projections: Sequence[Projection]) -> bytes:
    """Builds and discards. Returns, as JSON, how the new boards differ from those being served."""
    await _build_next(pool, connection, projections)
    found: object = []
    if boards := [each for each in projections if each.name == "leaderboard"]:
        built = (await generations.read(connection, "next"))["leaderboard"]
        live = (await generations.read(connection, "live"))["leaderboard"]
        while live.position < built.position and not live.halted and live.code_version == built.code_version:
            live = (await advancing.advance(connection, boards, "live"))["leaderboard"]
        # In one snapshot the live boards stand still, and the new ones are brought to the very same event.
        async with connection.transaction(isolation="repeatable_read"):
            await connection.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            await _draw_level(connection, boards, "next")
            found = await differences(connection, "leaderboard", "leaderboard_next")
    for projection in projections:
        await generations.drop(connection, projection.name, "next")
    return wire.encode(found)


async def _build_next(pool: Pool, connection: Connection, projections: Sequence[Projection]) -> None:
    """Goes on from where an interrupted build stopped, if the same code began it."""
    begun = await generations.read(connection, "next")
    for projection in projections:
        generation = begun.get(projection.name)
        if (
            not generation
            or generation.halted
            or generation.code_version != projection.code_version
            or await generations.is_missing(connection, projection.name, "next")
        ):
            await generations.create_next(connection, projection)
    await _fill(pool, projections, "next")
    filled, lanes = await generations.read(connection, "next"), asyncio.Semaphore(LANES)

    async def index(projection: Projection) -> None:
        async with lanes, pool.acquire() as lane:
            await generations.index(lane, projection, filled[projection.name])

    await _all(index(each) for each in projections if not filled[each.name].indexed)
    await _fill(pool, projections, "next")


async def _fill(pool: Pool, projections: Sequence[Projection], role: Role) -> None:
    """Reads up to the log's size as of now, each batch once and while earlier ones are being written."""
    found, lanes = await generations.read(pool, role), asyncio.Semaphore(LANES)
    size, step = found[projections[0].name].log_size, advancing.BATCH_EVENTS
    starts = range(min(found[each.name].position for each in projections), size, step)
    queues: list[asyncio.Queue[Batch | None]] = [asyncio.Queue(BATCHES_AHEAD) for _ in projections]

    async def read() -> None:
        for start in starts:
            try:
                batch = await Batch.read(pool, projections, start, min(start + step, size))
            except wire.UnreadableEvent:
                batch = None  # Each projection then reads for itself, and halts if it needs that event.
            for queue in queues:
                await queue.put(batch)

    async def write(projection: Projection, queue: asyncio.Queue[Batch | None]) -> None:
        generation = found[projection.name]
        for start in starts:
            batch = await queue.get()
            while generation.position < min(start + step, size):
                async with lanes, pool.acquire() as lane:
                    generation = (await advancing.advance(lane, [projection], role, batch))[projection.name]
                _refuse_halted(generation)

    with _fewer_collections():
        await _all([read(), *map(write, projections, queues)])


@contextlib.contextmanager
def _fewer_collections() -> Iterator[None]:
    """A batch is many objects and no cycles, which the collector would otherwise walk again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*usual)


async def _flip(connection: Connection, projections: Sequence[Projection], role: Role) -> None:
    """One commit for all of them, and none has read less than the generation that it replaces."""
    async with connection.transaction():
        for projection in projections:
            await generations.drop(connection, projection.name, "previous" if role == "next" else "next")
            await generations.rename(connection, projection.name, "previous", "next")
        # Once before the lock, so that little is left to do while readers may be waiting on it.
        await _draw_level(connection, projections, "next")
        await connection.execute(advancing.LOCK_LIVE)
        await _draw_level(connection, projections, "next")
        for projection in projections:
            await generations.rename(connection, projection.name, "live", "previous")
            await generations.rename(connection, projection.name, "next", "live")


async def _draw_level(connection: Connection, projections: Sequence[Projection], role: Role) -> None:
    """Brings each generation up to its live one, inside the caller's transaction."""
    live, found = await generations.read(connection, "live"), await generations.read(connection, role)
    for projection in projections:
        name = projection.name
        while name in live and (gap := live[name].position - found[name].position) > 0:
            size = min(gap, advancing.BATCH_EVENTS)
            found |= await advancing.apply_batch(connection, [projection], role, size=size)


def _refuse_halted(generation: Generation) -> None:
    if generation.halted:
        raise WrongState(
            f"{generation.name} cannot handle event {generation.position}: {generation.halted}",
            code="PROJECTION_HALTED",
        )


async def _all(work: Iterable[Coroutine[None, None, None]]) -> None:
    """A failure stops the rest before it is raised, so that nothing writes after the job is over."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
