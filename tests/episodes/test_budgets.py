"""Limits on tokens and cost hold at every call, and are passed by no more than the calls in flight."""

import asyncio

import pytest
from aiohttp import web

from runstone.engine.domain.allowance import DAY_US, Use, require_under
from runstone.engine.errors import LimitReached
from tests.support.deployment import eventually, quiz

# A call is 1,000 tokens, and costs a cent.
PRICES = {"model": {"input": 10, "output": 10}}


def costly(_, prompt):
    choice = {"message": {"role": "assistant", "content": prompt.split()[-1]}, "finish_reason": "stop"}
    return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 400, "completion_tokens": 600}})


@pytest.mark.parametrize(
    ("limits", "reason", "code"),
    [
        ({"tokens_per_day": 10_000}, "token_limit", "DAILY_TOKEN_LIMIT"),
        ({"cost_per_day": 0.1}, "cost_limit", "DAILY_COST_LIMIT"),
    ],
)
async def test_a_daily_limit_holds_across_episodes_and_workers(deploy, limits, reason, code):
    tables = {"limits": limits, "lab": {"concurrency": 2, "prices": PRICES}, "worker": {"episodes": 2}}
    first = await deploy(**tables)
    second = await deploy(database_url=first.platform.url, home=first.platform.home, **tables)
    started = asyncio.Event()

    async def answer(*asked):
        await started.wait()
        return costly(*asked)

    first.model.answer = second.model.answer = answer
    await first.operator.publish(quiz(public=200))
    runner = await first.user("runner")
    episodes = [await runner.start("quiz") for _ in range(10)]
    await eventually(lambda: first.model.asked and second.model.asked)
    started.set()

    ended = [await runner.wait(each) for each in episodes]
    assert {(each["status"], each["stop_reason"]) for each in ended} == {("failed", reason)}
    assert "It lifts by" in ended[0]["stop_message"]
    assert 10 <= len(first.model.asked) + len(second.model.asked) <= 10 + 4
    assert (await runner.call("POST", f"/api/episodes/{ended[0]['id']}/resume")).code == code
    assert (await (await first.user("other")).run("quiz"))["counts"]["passed"] >= 10


async def test_calls_of_a_cancelled_run_count(deploy):
    deployment, released = await deploy(limits={"tokens_per_day": 3_000}), asyncio.Event()

    async def answer(*asked):
        await released.wait()
        return costly(*asked)

    deployment.model.answer, api = answer, deployment.operator
    await api.publish(quiz())
    episode = await api.start("quiz")
    await eventually(lambda: len(deployment.model.asked) == 3)
    await api.post(f"/api/episodes/{episode['id']}/cancel", {"force": True})
    released.set()
    await api.landed(episode)
    refused = await api.call("POST", "/api/episodes", {"challenge": "quiz", "model": "lab:model"})
    assert (refused.status, refused.code) == (429, "DAILY_TOKEN_LIMIT")


async def test_a_cost_cap_stops_an_episode_and_a_resume_buys_only_the_rest(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    deployment.model.answer, api, asked = costly, deployment.operator, deployment.model.asked
    await api.publish(quiz(public=20, private=0))
    ran = await api.command("episode", "start", "quiz", "--model", "lab:model", "--max-cost", 0.05, "--json")
    assert (ran.exit_code, ran.json["stop_reason"], ran.json["usage"]["cost_usd"]) == (1, "cost_limit", 0.05)
    assert (ran.json["score"], ran.json["counts"]["failed"], len(asked)) == (None, 0, 5)

    resume = f"/api/episodes/{ran.json['id']}/resume"
    again = await api.wait(await api.post(resume))
    assert (again["stop_reason"], again["max_cost_usd"], len(asked)) == ("cost_limit", 0.1, 10)
    assert (await api.call("POST", resume, {"max_cost_usd": 0.08})).status == 409
    done = await api.command("episode", "resume", again["id"], "--max-cost", 0.2, "--json")
    assert (done.exit_code, done.json["score"], len(asked)) == (0, 100, 20)


async def test_a_cap_that_could_not_be_kept_is_refused_or_stops_the_episode(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    api, rubric = (
        deployment.operator,
        {"type": "rubric", "model": "lab:judge", "dimensions": [{"name": "good"}]},
    )
    await api.publish(quiz(public=9))
    await api.publish(quiz("essay", judge=rubric))
    for slug, model, unpriced in (("quiz", "lab:free", "lab:free"), ("essay", "lab:model", "lab:judge")):
        refused = await api.call(
            "POST", "/api/episodes", {"challenge": slug, "model": model, "max_cost_usd": 1}
        )
        assert (refused.status, refused.code, unpriced in refused.text) == (400, "MODEL_HAS_NO_PRICE", True)
    assert await api.items("/api/episodes") == []

    uncounted = {"choices": [{"message": {"content": "0"}, "finish_reason": "stop"}]}
    deployment.model.answer = lambda *_: web.json_response(uncounted)
    stopped = await api.run("quiz", max_cost_usd=1)
    assert (stopped["stop_reason"], len(deployment.model.asked)) == ("cost_limit", 1)


async def test_cancelling_interrupts_a_wait_to_try_again(deployment):
    busy = {"status": 429, "headers": {"Retry-After": "100"}}
    deployment.model.answer, api = lambda *_: web.json_response({}, **busy), deployment.operator
    await api.publish(quiz())
    episode = await api.start("quiz")
    await eventually(lambda: len(deployment.model.asked) == 3)
    await api.post(f"/api/episodes/{episode['id']}/cancel")
    await api.landed(episode)
    assert (await api.get("/api/challenges/quiz/leaderboard"))["unranked"][0]["draws"] == 0
    assert len(deployment.model.asked) == 3


def test_a_limit_lifts_when_enough_has_aged_and_not_when_the_oldest_use_has():
    hour = DAY_US // 24
    uses = [Use(0, 1), Use(5 * hour, 100), Use(6 * hour, 10)]
    require_under(112, uses, 7 * hour, of="112 tokens", code="LIMIT")
    with pytest.raises(LimitReached, match="It lifts by 1970-01-02 05:00 UTC") as reached:
        require_under(100, uses, 7 * hour, of="100 tokens", code="LIMIT")
    assert reached.value.retry_after == 22 * 3_600 + 1


async def test_replies_with_no_token_counts_are_not_free(deploy):
    deployment = await deploy(limits={"cost_per_day": 0.1}, lab={"concurrency": 1, "prices": PRICES})
    uncounted = {"choices": [{"message": {"content": "word " * 4_000}, "finish_reason": "stop"}]}
    deployment.model.answer = lambda *_: web.json_response(uncounted)
    await deployment.operator.publish(quiz(public=9))
    assert ((await deployment.operator.run("quiz"))["stop_reason"], len(deployment.model.asked)) == (
        "cost_limit",
        2,
    )


async def test_a_reply_of_nothing_but_uncounted_reasoning_does_not_slip_past_a_cap(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    choice = {"message": {"content": "", "reasoning_content": "Hmm. " * 9_000}, "finish_reason": "length"}
    deployment.model.answer = lambda *_: web.json_response({"choices": [choice]})
    await deployment.operator.publish(quiz(public=9))
    stopped = await deployment.operator.run("quiz", max_cost_usd=0.05)
    assert (stopped["stop_reason"], len(deployment.model.asked)) == ("cost_limit", 1)


async def test_calls_that_wait_for_room_under_a_cap_keep_nobody_from_the_provider(deploy):
    deployment, released = await deploy(lab={"concurrency": 4, "prices": PRICES}), asyncio.Event()

    async def answer(model, prompt):
        if model == "model":
            await released.wait()
        return costly(model, prompt)

    deployment.model.answer, api = answer, deployment.operator
    await api.publish(quiz(public=9))
    capped = await api.start("quiz", max_cost_usd=1)
    await eventually(lambda: deployment.model.asked)
    try:
        async with asyncio.timeout(15):
            assert (await (await deployment.user("other")).run("quiz", "lab:quick"))["score"] == 100
    finally:
        released.set()
    assert (await api.wait(capped))["score"] == 100


async def test_resuming_many_episodes_at_once_opens_no_more_than_the_limit(deploy):
    deployment, released = await deploy(limits={"concurrent_episodes": 2}), asyncio.Event()
    deployment.model.answer = lambda *_: web.json_response({"error": {"message": "No."}}, status=400)
    await deployment.operator.publish(quiz(public=1, private=0))
    runner = await deployment.user("runner")
    failed = [await runner.run("quiz") for _ in range(6)]

    async def slowly(*_):
        return await released.wait() and "0"

    deployment.model.answer = slowly
    replies = await asyncio.gather(
        *(runner.call("POST", f"/api/episodes/{each['id']}/resume") for each in failed)
    )
    released.set()
    assert sum(reply.status != 429 for reply in replies) == 2
