"""A command's own server holds paid answers, so the command outlasts what it can."""

import asyncio

import pytest

from runstone.cli import connection
from runstone.cli.client import following
from runstone.cli.connection import BorrowedClient
from runstone.cli.episodes import watch
from runstone.cli.home_server import HomeServer
from runstone.engine.errors import Refusal, Unavailable
from tests.support.deployment import eventually, quiz


def borrowed(deployment, outages):
    """Its server has answers that wait to be recorded for as long as `outages` has any left."""

    def find():
        if outages:
            raise Unavailable("The disk is full.", code=outages.pop())
        return HomeServer(deployment.url, deployment.operator.key)

    return BorrowedClient(find)


async def test_a_command_with_answers_in_hand_waits_longer_than_for_a_restart(
    deployment, monkeypatch, capsys
):
    monkeypatch.setattr(following, "OUTAGE_SECONDS", -30)
    await deployment.operator.publish(quiz())
    started = await deployment.operator.start("quiz")

    with borrowed(deployment, ["STORAGE_FULL"] * 3) as client:
        ended = await asyncio.to_thread(client.episodes.wait, started["id"])

    assert (ended.score, capsys.readouterr().err.count("The disk is full")) == (100, 1)


async def test_that_wait_has_a_bound_and_is_not_begun_again(deployment, monkeypatch):
    monkeypatch.setattr(connection, "ANSWERS_KEPT_SECONDS", -1)

    with borrowed(deployment, ["STORAGE_FULL"] * 2) as client, pytest.raises(Refusal, match="disk is full"):
        await asyncio.to_thread(client.episodes.wait, "ep_any")


async def test_a_command_that_is_landing_calls_outlasts_a_refused_reading(deployment, monkeypatch):
    api, may_answer = deployment.operator, asyncio.Event()

    async def answer(model, prompt):
        await may_answer.wait()
        return "0"

    deployment.model.answer = answer
    await api.publish(quiz())
    started = await api.start("quiz")
    await eventually(lambda: deployment.model.asked)
    await api.post(f"/api/episodes/{started['id']}/cancel")

    with borrowed(deployment, []) as client:
        get, loop, refusals = client.episodes.get, asyncio.get_running_loop(), [Unavailable("Away.")]
        cancelled = await asyncio.to_thread(get, started["id"])

        def refusing_once(episode_id, wait=0):
            if not wait and refusals:
                loop.call_soon_threadsafe(may_answer.set)
                raise refusals.pop()
            return get(episode_id, wait=wait)

        monkeypatch.setattr(client.episodes, "get", refusing_once)
        ended = await asyncio.to_thread(watch, client, cancelled)

    assert (refusals, ended.landing) == ([], False)
