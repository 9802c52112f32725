import asyncio
import gc

import aiohttp
import psutil

from runstone.cli.home_server import running_server
from runstone.engine.providers.scripted import scripted_endpoint
from runstone.engine.running.journal import Journal
from tests.support.deployment import Api, eventually, quiz
from tests.support.processes import started, write_settings

EPISODES, STREAMS = 500, 200
SSE = {"accept": "text/event-stream"}


async def burst(server, gate):
    """No episode can end until all are submitted and every stream is open."""
    gate.clear()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        api = Api(http, server.url, {"x-api-key": server.key})
        episodes = await asyncio.gather(*(api.start("quiz") for _ in range(EPISODES)))
        paths = [f"{api.url}/api/episodes/{episode['id']}/events" for episode in episodes[:STREAMS]]
        streams = await asyncio.gather(*(http.get(path, headers=api.headers | SSE) for path in paths))
        gate.set()
        for text in await asyncio.gather(*(stream.text() for stream in streams)):
            assert "event: completed" in text
        for episode in episodes:
            assert (await api.wait(episode))["score"] == 100


async def test_a_burst_of_episodes_and_streams_all_finish_and_leave_nothing_behind(database_url, tmp_path):
    gate = asyncio.Event()

    async def answer(model, messages):
        await gate.wait()
        return messages[-1]["content"][-1]

    env = {"RUNSTONE_HOME": str(tmp_path), "RUNSTONE_DATABASE_URL": database_url}
    async with scripted_endpoint(answer) as model_url:
        write_settings(tmp_path, model_url, lab={"concurrency": 8}, sandbox={"enabled": False})
        async with started("serve", "--port", 0, env=env) as (child, _):
            server, process = running_server(tmp_path), psutil.Process(child.pid)
            async with aiohttp.ClientSession() as http:
                await Api(http, server.url, {"x-api-key": server.key}).publish(quiz(public=1, private=0))
            descriptors = process.num_fds()

            # The allocator keeps its high-water mark, so the first burst sets the level for memory.
            await burst(server, gate)
            memory = process.memory_info().rss
            await burst(server, gate)

            # The pools of connections to the database and the model stay filled.
            await eventually(lambda: process.num_fds() <= descriptors + 10 + 8)
            assert process.memory_info().rss < memory * 1.15


async def test_no_episode_stays_in_memory_once_it_has_ended(deployment):
    api = deployment.operator
    await api.publish(quiz())
    ended = {episode["id"] for episode in await asyncio.gather(*(api.run("quiz") for _ in range(20)))}

    def are_gone():
        gc.collect()
        return not any(type(each) is Journal and each.id in ended for each in gc.get_objects())

    await eventually(are_gone, 10)
