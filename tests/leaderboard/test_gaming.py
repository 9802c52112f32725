"""Ways to a rank that a model has not earned, each tried through the API as an ordinary user."""

import asyncio
from itertools import count
from random import Random
from unittest.mock import ANY

import pytest

from tests.audit.exports import export, replay, said
from tests.support.deployment import echo, eventually, program, quiz


async def row_of(api, slug, model="lab:model"):
    board = await api.get(f"/api/challenges/{slug}/leaderboard")
    (row,) = (each for each in board["items"] + board["unranked"] if each["model"] == model)
    return row


async def test_peeking_at_stopped_runs_and_resuming_the_good_one_gains_nothing(sandboxed):
    owner, runner = await sandboxed.user("owner"), await sandboxed.user("runner")
    await owner.publish(echo("peeked", public=0, private=1))
    answers = iter(["input()", "'no'", "'no'", "'no'"])
    sandboxed.model.answer = lambda *_: program(f"import time\ntime.sleep(2.5)\nprint({next(answers)})")

    async def peek():
        episode = await runner.run("peeked", deadline_seconds=1)
        again = await runner.wait(await runner.post(f"/api/episodes/{episode['id']}/rejudge"))
        return episode, again["score"]

    peeked = await asyncio.gather(*(peek() for _ in range(4)))
    assert sorted((episode["stop_reason"], score) for episode, score in peeked)[-2:] == [
        ("deadline", 0),
        ("deadline", 100),
    ]
    for episode, score in peeked:
        await runner.landed(episode)
        if score:
            await runner.wait(await runner.post(f"/api/episodes/{episode['id']}/resume"))
    row = await row_of(runner, "peeked")
    assert (row["score"], row["completed_mean"], row["stopped_draws"]) == (25, 100, 3)
    for reader in (owner, runner):
        assert said(await replay(await export(reader, challenge="peeked"))) == ""


async def test_an_answer_that_breaks_the_judge_ranks_below_a_wrong_one(sandboxed):
    checker = "import sys\nsys.exit(int(open(sys.argv[3]).read()) != 0)"
    await sandboxed.operator.publish(
        echo("junk", public=0, private=1, judge={"type": "checker", "program": checker})
    )
    outputs = {"junk": iter(["0", "x", "x", "x"]), "honest": iter("0001")}
    sandboxed.model.answer = lambda model, _: program(f"print({next(outputs[model])!r})")
    runner = await sandboxed.user("runner")
    for model in ("lab:junk", "lab:honest") * 4:
        await runner.run("junk", model)
    rows = await runner.items("/api/challenges/junk/leaderboard")
    assert [(row["model"], row["score"], row["unjudged_draws"]) for row in rows] == [
        ("lab:honest", 75, 0),
        ("lab:junk", 25, 3),
    ]


async def test_seeds_are_not_extra_tries(deployment):
    rng, runner = Random(1), await deployment.user("runner")
    await deployment.operator.publish(quiz(public=0, private=10))
    knows = {"coin": lambda _: rng.random() < 0.5, "better": lambda n: n < 7}
    deployment.model.answer = lambda model, prompt: prompt[-1] if knows[model](int(prompt[-1])) else "no"
    await runner.run("quiz", "lab:better")
    tries = [
        await runner.run("quiz", "lab:coin", settings={"seed": n, "max_tokens": 500 + n}) for n in range(20)
    ]
    assert max(each["score"] for each in tries) >= 70
    better, coin = await runner.items("/api/challenges/quiz/leaderboard")
    assert (better["model"], coin["attempts"], coin["variants"]) == ("lab:better", 20, 1)
    assert coin["score"] == pytest.approx(sum(each["score"] for each in tries) / 20)


async def test_a_cancelled_runs_calls_land_and_are_judged_so_an_honest_stop_costs_nothing(deployment):
    released, runner = asyncio.Event(), await deployment.user("runner")

    async def slowly(_, prompt):
        await released.wait()
        return "no" if prompt.endswith("3") else prompt[-1]

    deployment.model.answer = slowly
    await deployment.operator.publish(quiz(public=2, private=2))
    episode = await runner.start("quiz")
    path = f"/api/episodes/{episode['id']}"
    await eventually(lambda: len(deployment.model.asked) == 4)
    await eventually(lambda: runner.events(episode, type="step_started"))
    await runner.post(f"{path}/cancel")
    before = await runner.get(path)
    assert ((await row_of(runner, "quiz"))["score"], before["landing"]) == (0, True)

    released.set()
    await runner.landed(episode)
    row = await row_of(runner, "quiz")
    assert (row["score"], row["unjudged_draws"], len(deployment.model.asked)) == (75, 0, 4)
    assert await runner.get(path) == before | {"landing": False, "provenance": ANY}
    assert len(await runner.events(episode, type="judged", late="true")) == 2
    assert (await deployment.operator.get(path))["usage"]["output_tokens"] > 0
    for reader, bounded in ((deployment.operator, 0), (runner, 1)):
        report = await replay(await export(reader))
        assert (said(report), report.counts["rows_bounded"]) == ("", bounded)
    assert b'"passes"' not in (await export(runner)).split(b'"record":"checkpoint"')[1]


async def test_resuming_while_a_call_is_in_flight_does_not_draw_it_again(deploy):
    deployment, released, calls = await deploy(), asyncio.Event(), count()
    second = await deploy(database_url=deployment.platform.url, home=deployment.platform.home)

    async def wrong_at_first(*_):
        return "0" if next(calls) else await released.wait() and "no"

    deployment.model.answer = second.model.answer = wrong_at_first
    api = deployment.operator
    await api.publish(quiz(public=1, private=0))
    episode = await api.run("quiz", deadline_seconds=2)
    await api.post(f"/api/episodes/{episode['id']}/resume")
    await asyncio.sleep(0.3)
    released.set()
    assert ((await api.wait(episode))["score"], next(calls)) == (0, 1)


async def test_a_private_steps_marks_are_in_nothing_that_a_stranger_can_read(deployment):
    levels = ["none", "poor", "fair", "good", "very good", "great", "superb", "perfect"]
    judge = {"type": "rubric", "model": "lab:judge", "dimensions": [{"name": "quality", "levels": levels}]}

    def answer(model, prompt):
        if model != "judge":
            return "An essay."
        review_id = deployment.model.asked[-1][1][0]["content"].split('"review_id": "')[1][:20]
        level = "great" if "Say 1" in prompt else "poor"
        return f'{{"review_id": "{review_id}", "marks": {{"quality": {{"reason": "", "level": "{level}"}}}}}}'

    deployment.model.answer = answer
    await deployment.operator.publish(quiz(public=0, private=2, judge=judge))
    runner = await deployment.user("runner")
    episode = await runner.run("quiz")
    assert [(step["passed"], step["score"]) for step in await runner.steps(episode)] == [
        (False, None),
        (True, None),
    ]
    path = f"/api/episodes/{episode['id']}"
    for api, sees in ((deployment.operator, True), (runner, False)):
        read = [
            (await api.call("GET", path + rest)).text
            for rest in ("/steps", "/events", "/receipt", f"/diff/{episode['id']}")
        ]
        everything = "".join(read) + (await export(api)).decode()
        assert ("714286" in everything or "71.4286" in everything) == sees
        assert said(await replay(await export(api))) == ""


async def test_idle_own_machine_runs_hold_no_worker(deploy):
    deployment = await deploy(worker={"episodes": 2})
    idler, other = await deployment.user("idler"), await deployment.user("other")
    await deployment.operator.publish(quiz(allow_local_execution=True))
    for _ in range(6):
        run = await idler.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
        claim = await idler.post(f"/api/v1/runs/{run['id']}/claim")
        await idler.post(
            f"/api/v1/runs/{run['id']}/answers", {"claim_id": claim["claim_id"], "answer": "0"}, wait=0
        )
    episodes = [await other.start("quiz") for _ in range(3)]
    assert [(await other.wait(each))["score"] for each in episodes] == [100] * 3

    await eventually(lambda: idler.events(run, type="attempt_released"))
    claim = await idler.post(f"/api/v1/runs/{run['id']}/claim")
    await idler.post(f"/api/v1/runs/{run['id']}/answers", {"claim_id": claim["claim_id"], "answer": "1"})
    assert (await idler.wait(run))["score"] == 100
