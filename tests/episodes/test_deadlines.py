"""Time in a provider's queue does not count against a deadline."""

import asyncio

import pytest

from runstone.engine.gateway.waits import Occupancy
from runstone.engine.running import deadline
from tests.audit.exports import export, replay, said
from tests.support.deployment import eventually, quiz


async def test_the_clock_stands_while_another_run_holds_the_provider_and_then_runs(deploy, monkeypatch):
    monkeypatch.setattr(deadline, "RECORD_AFTER_MS", 1_000)
    deployment, released = await deploy(lab={"concurrency": 1}), asyncio.Event()
    api = deployment.operator

    async def answer(model, _):
        await (released if model == "first" else asyncio.Event()).wait()
        return "0"

    deployment.model.answer = answer
    await api.publish(quiz(public=1, private=0))
    await api.start("quiz", "lab:first")
    await eventually(lambda: deployment.model.asked)

    queued = await api.start("quiz", deadline_seconds=2)

    async def has_outwaited_its_deadline():
        return len(await api.events(queued, type="time_queued")) >= 3

    await eventually(has_outwaited_its_deadline)
    released.set()
    assert ((await api.wait(queued))["stop_reason"], len(deployment.model.asked)) == ("deadline", 2)
    assert said(await replay(await export(api, challenge="quiz"))) == ""


@pytest.mark.parametrize(
    ("held", "awaited", "pace"), [(0, 0, 1), (3, 0, 1), (8, 56, 1), (2, 62, 0.25), (1, 1, 0.5), (0, 5, 0)]
)
def test_only_places_that_others_hold_slow_the_clock(held, awaited, pace):
    assert Occupancy(held, awaited, most=8).pace == pace
