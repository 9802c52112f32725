"""While the database is away, no answer is bought, and none in hand is lost or recorded twice."""

import asyncio

import pytest

from ops.faults.relay import open_relay
from runstone.engine.log import appending, outages, watchdog
from tests.support.deployment import eventually, quiz


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(appending, "RETRY_SECONDS", 0)
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(watchdog, "TICK_SECONDS", 0.05)


async def test_a_commit_that_landed_unheard_is_not_recorded_again(deploy, monkeypatch):
    server, write, writes = await deploy(lab={"concurrency": 3}), appending.write, []
    await server.operator.publish(quiz(public=9))

    async def lose_replies(database, appends):
        positions = await write(database, appends)
        if any(row[0].startswith("model_responded") for append in appends for row in append.rows):
            writes.append(positions)
            raise ConnectionResetError
        return positions

    monkeypatch.setattr(appending, "write", lose_replies)
    episode = await server.operator.run("quiz")

    assert writes
    assert (episode["score"], len(server.model.asked)) == (100, 10)
    assert len(await server.operator.events(episode, type="attempt_started")) == 1


async def test_answers_in_hand_outlast_an_outage_longer_than_the_lease_beside_another_worker(
    database_url, deploy
):
    async with open_relay(database_url) as relay:
        tables = {"lab": {"concurrency": 2}, "worker": {"lease_seconds": 2}}
        url = f"{relay.url}&connect_timeout=1"
        first, cut_off = await deploy(database_url=url, **tables), asyncio.Event()

        async def answer(model, prompt):
            await cut_off.wait()
            return prompt.split()[-1]

        first.model.answer = answer
        await first.operator.publish(quiz(public=9))
        episodes = [await first.operator.start("quiz") for _ in range(2)]
        await eventually(lambda: first.model.asked)
        await eventually(lambda: first.operator.events(episodes[1], type="attempt_started"))
        other = await deploy(database_url=url, home=first.platform.home, **tables)
        relay.is_dark = True
        relay.silence()
        await asyncio.sleep(0.3)
        cut_off.set()
        await eventually(lambda: first.platform.log.outages.current)
        await asyncio.sleep(1)
        assert len(first.model.asked) == 2
        relay.is_dark = False

        await eventually(lambda: len(first.model.asked) + len(other.model.asked) >= 20)
        reader = await deploy(database_url=database_url, home=first.platform.home, worker=False)
        assert [(await reader.operator.wait(each))["score"] for each in episodes] == [100, 100]
        assert (len(first.model.asked), other.model.asked) == (20, [])
