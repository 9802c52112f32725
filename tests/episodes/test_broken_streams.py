"""A response that breaks off is paid for, so it counts against every cap, and for no board."""

import json

import pytest
from aiohttp import web

from tests.audit.exports import export, replay, said
from tests.support.deployment import quiz

# What `broken` writes is estimated at 1,000 tokens, which cost a cent.
LAB = {"prices": {"model": {"input": 0, "output": 10}}, "concurrency": 1, "max_retries": 5}


def broken(*_):
    chunk = {"choices": [{"delta": {"content": "word" * 1_000}}]}
    return web.Response(text=f"data: {json.dumps(chunk)}\n\n", content_type="text/event-stream")


async def test_tries_that_break_off_stop_at_a_cost_cap_which_outlasts_a_resume(deploy):
    deployment = await deploy(lab=LAB)
    deployment.model.answer, api, asked = broken, deployment.operator, deployment.model.asked
    await api.publish(quiz(public=9))

    episode = await api.run("quiz", max_cost_usd=0.03)
    assert (episode["stop_reason"], len(asked)) == ("cost_limit", 3)
    assert (episode["lost_usage"]["cost_usd"], episode["usage"]["output_tokens"]) == (0.03, 0)

    again = await api.wait(await api.post(f"/api/episodes/{episode['id']}/resume", {"max_cost_usd": 0.05}))
    assert (again["stop_reason"], len(asked)) == ("cost_limit", 5)


@pytest.mark.parametrize(
    ("limits", "reason"), [({"tokens_per_day": 3_000}, "token_limit"), ({"cost_per_day": 0.03}, "cost_limit")]
)
async def test_tries_that_break_off_count_against_the_daily_limits(deploy, limits, reason):
    deployment = await deploy(lab=LAB, limits=limits)
    deployment.model.answer = broken
    await deployment.operator.publish(quiz(public=9))
    episode = await deployment.operator.run("quiz")
    assert (episode["stop_reason"], len(deployment.model.asked)) == (reason, 3)


async def test_a_broken_try_is_on_record_and_an_error_before_any_work_is_free(deploy):
    deployment = await deploy(lab=LAB)
    tries = iter([broken(), web.Response(status=500), "0", broken(), "1"])
    deployment.model.answer, api = lambda *_: next(tries), deployment.operator
    await api.publish(quiz(public=1, private=1))
    stranger = await deployment.user("stranger")

    episode = await api.run("quiz")

    assert (episode["score"], episode["usage"]["output_tokens"]) == (100, 2)
    assert [len(await each.events(episode, type="tokens_lost")) for each in (api, stranger)] == [2, 1]
    for reader in (api, stranger):
        assert said(await replay(await export(reader, challenge="quiz"))) == ""
