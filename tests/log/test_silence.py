import asyncio
import os

import pytest

from ops.faults.relay import open_relay
from runstone.engine import backup
from runstone.engine.errors import Unavailable
from runstone.engine.log import watchdog
from runstone.engine.log.database import CONNECTION_ERRORS, open_pool, own_connection
from tests.support.deployment import eventually, quiz

LONGEST_PATIENCE = 0.05 * watchdog.CUT_IN_DOUBT_AFTER


@pytest.fixture
async def relay(database_url, monkeypatch):
    monkeypatch.setattr(watchdog, "TICK_SECONDS", 0.05)
    async with open_relay(database_url) as relay:
        yield relay


@pytest.mark.parametrize("is_dark", [False, True])
async def test_a_query_on_a_silent_connection_fails_and_the_pool_recovers(relay, is_dark):
    async with open_pool(f"{relay.url}&connect_timeout=1", 1) as pool:
        await pool.execute("SELECT")
        relay.silence()
        relay.is_dark = is_dark
        with pytest.raises(CONNECTION_ERRORS, match="went silent"):
            await pool.fetchval("SELECT 1")
        relay.is_dark = False
        assert await pool.fetchval("SELECT 2") == 2


async def test_cancelling_a_query_on_a_silent_connection_ends(relay):
    async with open_pool(relay.url, 1) as pool:
        await pool.execute("SELECT")
        relay.silence()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.fetchval("SELECT 1"), 0.05)
        assert await pool.fetchval("SELECT 2") == 2


async def test_an_idle_connection_that_goes_silent_is_closed_and_its_lock_is_freed(relay, pool):
    async with own_connection(relay.url) as holder:
        await holder.execute("SELECT pg_advisory_lock(7)")
        relay.silence()
        await pool.execute("SELECT pg_advisory_xact_lock(7)", timeout=15)
        assert holder.is_closed()


async def test_a_query_behind_an_unanswered_ping_does_not_put_off_the_cut(database_url):
    async with own_connection(database_url) as connection:
        connection.ping = asyncio.get_running_loop().create_future()
        line = watchdog._Line(connection, "")
        line.look()
        line.still = 5
        query = asyncio.create_task(connection.execute("SELECT"))
        await asyncio.sleep(0)
        line._moved = line._bytes_moved()
        line.look()
        query.cancel()
    assert line.still == 6


async def test_a_backup_on_a_silent_connection_fails(relay, pool, tmp_path):
    async with pool.acquire() as holder, holder.transaction():
        await holder.execute("LOCK installation")
        making = asyncio.create_task(backup.create(tmp_path, relay.url, tmp_path / "backup"))
        await eventually(lambda: pool.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        relay.silence()
        with pytest.raises(Unavailable, match="stopped answering pg_dump"):
            await making


async def test_long_statements_long_waits_for_a_lock_and_slow_transfers_are_left_alone(relay):
    async with own_connection(relay.url) as sleeper, own_connection(relay.url) as waiter:
        await sleeper.execute("SELECT pg_advisory_lock(7)")
        relay.seconds_per_read, large = 0.01, os.urandom(2**16 * round(LONGEST_PATIENCE / 0.01))
        async with own_connection(relay.url) as mover:
            *_, echoed = await asyncio.gather(
                sleeper.execute(f"SELECT pg_sleep({LONGEST_PATIENCE * 1.5}); SELECT pg_advisory_unlock(7)"),
                waiter.execute("SELECT pg_advisory_lock(7)"),
                mover.fetchval("SELECT $1::bytea", large),
            )
    assert echoed == large


async def test_an_episode_rides_out_silence_and_readiness_says_so_meanwhile(relay, deploy, monkeypatch):
    monkeypatch.setattr("runstone.engine.log.database.ANSWER_SECONDS", 0.2)
    server = await deploy(database_url=relay.url, lab={"concurrency": 2}, worker={"lease_seconds": 1})
    api, silenced = server.operator, asyncio.Event()

    async def answer(model, prompt):
        await silenced.wait()
        return prompt.split()[-1]

    async def readiness_is(status):
        return (await server.anonymous.call("GET", "/readyz")).status == status

    server.model.answer = answer
    await api.publish(quiz(public=9))
    episode = await api.start("quiz")
    await eventually(lambda: len(server.model.asked) == 2)
    relay.silence()
    silenced.set()

    assert await readiness_is(503)
    await eventually(lambda: len(server.model.asked) == 10)
    await eventually(lambda: readiness_is(200))
    assert (await api.run("quiz"))["score"] == (await api.wait(episode))["score"] == 100
    assert len(server.model.asked) == 20
