import asyncio

import pytest

from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.errors import Unavailable
from runstone.engine.log.database import OUTAGES
from runstone.projections import generations
from runstone.projections import projector as projector_module
from runstone.projections.history import queries
from runstone.projections.history.projection import HISTORY
from runstone.projections.provenance.projection import PROVENANCE
from tests.projections.support import contents, with_changed
from tests.support import histories
from tests.support.deployment import eventually
from tests.support.histories import Script


async def positions(pool):
    return {name: each.position for name, each in (await generations.read(pool, "live")).items()}


async def test_it_follows_the_log_with_no_reader_waiting(log, projector):
    tasks = [asyncio.create_task(projector.run()), asyncio.create_task(projector._feed.follow())]
    await histories.append(log, Script().play("++").on("ep_1"))

    async def all_have_read():
        return set((await positions(log.pool)).values()) == {await log.size()}

    await eventually(all_have_read)
    assert all(task.cancel() for task in tasks)


async def test_processes_that_start_and_read_together_each_see_their_own_writes(log, make_projector):
    projectors = await asyncio.gather(*(make_projector() for _ in range(3)))

    async def write_and_read(number):
        for stream in (f"ep_{number}_{turn}" for turn in range(4)):
            await histories.append(log, Script().play("+-+-").finish().on(stream))
            await projectors[number % 3].caught_up(*["history", "traces"][: 1 + number % 2])
            assert (await queries.episode(log.pool, stream)).score == 50

    await asyncio.gather(*map(write_and_read, range(6)))
    await projectors[0].caught_up()
    live = await contents(log.pool)
    assert {each.generation for each in (await generations.read(log.pool, "live")).values()} == {1}
    await projectors[0].jobs.run("rebuild")
    assert await contents(log.pool) == live


async def test_a_projection_halts_at_the_event_that_it_cannot_handle_until_it_can(log, make_projector):
    async def choke(connection, schema, batch):
        await HISTORY.apply(connection, schema, batch)
        if any(isinstance(each.event, events.Cancelled) for each in batch):
            raise KeyError("no such thing")

    projector = await make_projector(with_changed("history", apply=choke))
    before = Script().play("++").cancel().on("ep_1")
    await histories.append(log, before + Script().on("ep_2"))
    with pytest.raises(Unavailable, match=f"history projection has halted at event {len(before) - 1}"):
        await projector.caught_up()
    await projector.caught_up("leaderboard", "provenance", "traces", "catalog")
    assert (await generations.read(log.pool, "live"))["history"].halted == "KeyError: 'no such thing'"
    assert (await queries.episode(log.pool, "ep_1")).version == len(before) - 1

    await (await make_projector()).caught_up()
    assert [each.status for each in await queries.episodes(log.pool, limit=9)] == ["queued", "cancelled"]


async def test_an_event_of_a_newer_release_halts_them_all_and_fails_a_rebuild(log, projector, monkeypatch):
    await histories.append(log, Script().on("ep_1"))
    with monkeypatch.context() as newer:
        newer.setitem(wire.WIRE_TYPES, events.Created, "created/2")
        await histories.append(log, Script().on("ep_2"))
    with pytest.raises(Unavailable, match="halted at event 1"):
        await projector.caught_up()
    assert all("created/2" in each.halted for each in (await generations.read(log.pool, "live")).values())

    job = await projector.jobs.run("rebuild")
    assert job.state == "failed"
    assert "cannot handle event 1" in job.error
    assert [each.id for each in await queries.episodes(log.pool, limit=9)] == ["ep_1"]


async def test_a_lost_connection_halts_nothing(log, make_projector):
    drops = [True]

    async def drop_once(connection, schema, batch):
        await HISTORY.apply(connection, schema, batch)
        if drops and drops.pop():
            await connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    projector = await make_projector(with_changed("history", apply=drop_once))
    await histories.append(log, Script().on("ep_1"))
    with pytest.raises(OUTAGES):
        await projector.caught_up("history")
    await projector.caught_up("history")
    assert [each.amount for each in await queries.starts(log.pool, "runner", 0)] == [1]


async def test_a_reader_who_cannot_wait_is_told_so_and_the_work_goes_on(log, make_projector, monkeypatch):
    released = asyncio.Event()

    async def slow(connection, schema, batch):
        await released.wait()
        await HISTORY.apply(connection, schema, batch)

    projector = await make_projector(with_changed("history", apply=slow))
    await histories.append(log, Script().on("ep_1"))
    monkeypatch.setattr(projector_module, "WAIT_SECONDS", 0.05)
    with pytest.raises(Unavailable, match="catching up"):
        await projector.caught_up("history")
    released.set()
    await eventually(lambda: queries.episode(log.pool, "ep_1"))


async def test_a_new_code_version_rebuilds_itself_and_the_old_code_keeps_off_it(log, make_projector):
    old = await make_projector()
    await histories.append(log, Script().play("+").on("ep_1"))
    tables = f"{PROVENANCE.tables}; CREATE TABLE {{schema}}.added ()"
    new = await make_projector(with_changed("provenance", code_version=2, tables=tables))
    await new.caught_up()
    live = await generations.read(log.pool, "live")
    assert (live["provenance"].generation, live["history"].generation) == (2, 1)
    assert await log.pool.fetchval("SELECT count(*) FROM provenance.added") == 0
    assert await log.pool.fetchval("SELECT id FROM provenance.episodes") == "ep_1"

    await old.prepare()
    with pytest.raises(Unavailable, match="another release"):
        await old.caught_up("provenance")


async def test_a_schema_left_out_of_a_backup_is_built_again_at_start_up(log, make_projector):
    await histories.append(log, Script().play("+").on("ep_1"))
    await make_projector()
    whole = await contents(log.pool)
    await log.pool.execute("DROP SCHEMA history, leaderboard CASCADE")
    await make_projector()
    assert await contents(log.pool) == whole
    assert await generations.read(log.pool, "previous") == {}
