import asyncio
import contextlib
import sys
from random import Random

import msgspec
import pytest

from runstone.engine.errors import NotFound, WrongState
from runstone.projections import advancing, generations
from runstone.projections.history import queries
from runstone.projections.leaderboard.boards import read_table, revisions
from runstone.projections.registry import PROJECTIONS
from tests.projections.support import contents
from tests.support import histories
from tests.support.deployment import eventually
from tests.support.histories import Script, Suite

BUSY = Suite("busy")

# Rebuilds in small batches, and stands still inside a transaction once it is past a given position.
STALLING_REBUILD = """
import asyncio, dataclasses, sys
from runstone.engine.log.database import open_pool
from runstone.projections import advancing, jobs, registry

def stalling(projection):
    async def apply(connection, schema, batch):
        await projection.apply(connection, schema, batch)
        if batch[-1].position > int(sys.argv[2]):
            print("stalled", flush=True)
            await asyncio.sleep(60)
    return dataclasses.replace(projection, apply=apply)

async def main():
    advancing.BATCH_EVENTS = 20
    async with open_pool(sys.argv[1], 6) as pool:
        await jobs.Jobs(pool, [stalling(each) for each in registry.PROJECTIONS]).run("rebuild")

asyncio.run(main())
"""


@contextlib.asynccontextmanager
async def traffic(log, projector):
    """A writer that reads its writes, and a reader that never waits. Any error or short count fails."""
    written, stopping = [0], False

    async def completed():
        boards = await revisions(log.pool, BUSY.ref.id)
        rows = (await read_table(log.pool, boards[0])).standings().rows if boards else []
        listed = await queries.episodes(log.pool, challenge_id=BUSY.ref.id, limit=9_999)
        return sum(row.attempts for row in rows), len(listed)

    async def write():
        while not stopping:
            await histories.append(log, Script(BUSY).play("++-+").finish().on(f"ep_busy_{written[0]}"))
            await projector.caught_up()
            written[0] += 1
            assert await completed() == (written[0], written[0])

    async def read():
        while not stopping:
            at_least = written[0]
            assert min(await completed()) >= at_least

    async def has_written():
        return written[0]

    async with asyncio.TaskGroup() as group:
        group.create_task(write())
        group.create_task(read())
        await eventually(has_written)
        yield
        stopping = True


@pytest.mark.parametrize("seed", range(6))
async def test_rebuilt_projections_equal_live_ones_wherever_batches_end(log, projector, monkeypatch, seed):
    rng, history = Random(seed), histories.history(seed, episodes=14)
    while history:
        size = rng.choice((1, 2, 5, 20, 60))
        await histories.append(log, history[:size])
        del history[:size]
        await projector.caught_up(*(each.name for each in rng.sample(PROJECTIONS, rng.randint(1, 5))))
    await projector.caught_up()
    live = await contents(log.pool)
    assert all(live.values())

    monkeypatch.setattr(advancing, "BATCH_EVENTS", rng.choice((17, 10_000)))
    assert (await projector.jobs.run("rebuild")).state == "succeeded"
    assert await contents(log.pool) == live == await contents(log.pool, "previous")


async def test_readers_and_writers_notice_no_rebuild_dry_run_or_rollback(log, make_projector):
    serving, operating = await make_projector(), await make_projector()
    await histories.append(log, histories.history(1, episodes=10))
    async with traffic(log, serving):
        jobs = [await operating.jobs.run(kind) for kind in ("rebuild", "dry_run", "rollback", "rebuild")]
    assert [job.state for job in jobs] == ["succeeded"] * 4
    assert jobs[1].differences == b"[]"
    live = await contents(log.pool)
    await operating.jobs.run("rebuild")
    assert await contents(log.pool) == live


async def test_a_rebuild_killed_halfway_harms_no_one_and_the_next_goes_on_from_it(
    log, projector, database_url
):
    await histories.append(log, histories.history(2, episodes=10))
    half = await log.size() // 2
    rebuilding = await asyncio.create_subprocess_exec(
        sys.executable, "-c", STALLING_REBUILD, database_url, str(half), stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await rebuilding.stdout.readline() == b"stalled\n"
        async with traffic(log, projector):
            assert (await projector.jobs.find(1)).state == "running"
            with pytest.raises(WrongState, match="Another rebuild"):
                await projector.jobs.start("rebuild")
            rebuilding.kill()

            async def is_interrupted():
                return (await projector.jobs.find(1)).state == "interrupted"

            await eventually(is_interrupted)
            assert 0 < (await generations.read(log.pool, "next"))["history"].position <= half + 1
            begun = await log.pool.fetchval("SELECT 'history_next.episodes'::regclass::oid")
            assert (await projector.jobs.run("rebuild")).state == "succeeded"
    finally:
        with contextlib.suppress(ProcessLookupError):
            rebuilding.kill()
        await rebuilding.wait()
    assert await log.pool.fetchval("SELECT 'history.episodes'::regclass::oid") == begun
    resumed = await contents(log.pool)
    await projector.jobs.run("rebuild")
    assert await contents(log.pool) == resumed


async def test_an_edited_board_is_shown_by_a_dry_run_and_mended_by_a_rebuild(log, projector):
    await histories.append(log, Script().play("+---").finish().on("ep_1"))
    await projector.caught_up()
    honest = await contents(log.pool)
    await log.pool.execute(
        "UPDATE leaderboard.entries"
        " SET definition = convert_to(replace(convert_from(definition, 'UTF8'), 'small', 'forged'), 'UTF8')"
    )
    edited = await contents(log.pool)

    (difference,) = msgspec.json.decode((await projector.jobs.run("dry_run")).differences)
    assert (difference["old"]["model"], difference["new"]["model"]) == ("lab:forged", "lab:small")
    assert await contents(log.pool) == edited != honest
    assert await contents(log.pool, "next") == {}

    await projector.jobs.run("rebuild", ["leaderboard"])
    assert await contents(log.pool) == honest
    assert list(await generations.read(log.pool, "previous")) == ["leaderboard"]


async def test_a_rollback_brings_back_the_earlier_generation_caught_up(log, projector):
    with pytest.raises(WrongState, match="no earlier generation of history"):
        await projector.jobs.start("rollback", ["history"])
    with pytest.raises(NotFound, match="There are: history, "):
        await projector.jobs.start("rebuild", ["histories"])
    await projector.jobs.run("rebuild", ["history"])
    await histories.append(log, Script().on("ep_1"))
    await projector.caught_up()

    assert (await projector.jobs.run("rollback")).names == ["history"]
    assert await queries.episode(log.pool, "ep_1")
    assert (await generations.read(log.pool, "live"))["history"].generation == 1
    assert (await generations.read(log.pool, "previous"))["history"].generation == 2
