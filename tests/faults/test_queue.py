"""What the queue says of itself, and how it moves when a worker or the clock goes wrong."""

import asyncio

import pytest

from runstone.engine.worker import holds
from tests.support.deployment import eventually, quiz
from tests.support.processes import started, write_settings


@pytest.fixture
async def abandoned(database_url, deploy, tmp_path):
    """A server with no worker, and an episode whose worker has just been killed."""
    server = await deploy(database_url=database_url, worker=False)
    killed = asyncio.Event()

    async def answer(model, prompt):
        await killed.wait()
        return "late"

    server.model.answer = answer
    write_settings(tmp_path, server.model_url, sandbox={"enabled": False}, worker={"lease_seconds": 1})
    await server.operator.publish(quiz())
    env = {"RUNSTONE_HOME": str(tmp_path), "RUNSTONE_DATABASE_URL": database_url}
    async with started("worker", env=env) as (worker, _):
        episode = await server.operator.start("quiz")
        await eventually(lambda: server.model.asked)
        assert await figures(server) == (0, 1)
        worker.kill()
    killed.set()
    return server, episode


async def figures(server):
    status = await server.operator.get("/api/status")
    return status["queued"], status["running"]


async def test_a_dead_worker_s_episode_is_queued_and_a_cancelled_one_is_not(abandoned):
    server, _ = abandoned
    cancelled = await server.operator.start("quiz")
    await server.operator.post(f"/api/episodes/{cancelled['id']}/cancel")

    async def has_lapsed():
        return await figures(server) == (1, 0)

    await eventually(has_lapsed, 15)
    assert 'runstone_queue_depth{state="queued"} 1.0' in (await server.operator.call("GET", "/metrics")).text


async def test_episodes_move_on_after_the_clock_is_set_back(abandoned, deploy, database_url):
    server, episode = abandoned
    queued = await server.operator.start("quiz")
    # What was written before the clock went back an hour now lies in the future.
    await server.platform.pool.execute(
        "UPDATE workers SET seen_at = seen_at + '1h', started_at = started_at + '1h';"
        " UPDATE pgqueuer SET created = created + '1h', updated = updated + '1h',"
        " heartbeat = heartbeat + '1h', execute_after = execute_after + '1h'"
    )
    assert (await server.operator.get("/api/status"))["workers"] == []

    api = (await deploy(database_url=database_url, worker={"lease_seconds": 1})).operator

    async with asyncio.timeout(20):
        assert [(await api.wait(each))["score"] for each in (episode, queued)] == [100, 100]


async def test_an_episode_held_from_another_home_fails_only_once_its_command_falls_silent(deploy):
    server = await deploy(worker=False)
    node, api = server.platform, server.operator
    await api.publish(quiz())
    episode = await api.start("quiz")
    await node.pool.execute("INSERT INTO workers (id, episodes, private) VALUES ('afar', 1, true)")
    await holds.take(node.pool, episode["id"], "afar")

    await holds.end_abandoned(node)
    assert (await figures(server), (await api.get("/api/status"))["workers"]) == ((1, 0), [])

    await node.pool.execute("DELETE FROM workers")
    assert (await api.wait(episode))["stop_reason"] == "interrupted"
