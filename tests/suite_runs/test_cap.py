"""One cap on the cost of all cells, and deadlines that wait for a worker."""

import asyncio

import pytest
from aiohttp import web

from tests.episodes.test_broken_streams import broken
from tests.episodes.test_budgets import costly
from tests.suite_runs.support import ended, run_suite
from tests.support.deployment import eventually, quiz

# A call costs a cent.
PRICES = {name: {"input": 10, "output": 10} for name in "abcd"}
MODELS = [f"lab:{name}" for name in PRICES]


async def test_the_cap_holds_across_cells_and_workers_and_a_resume_buys_only_the_rest(deploy):
    tables = {"lab": {"concurrency": 2, "prices": PRICES}, "worker": {"episodes": 2}}
    first = await deploy(**tables)
    second = await deploy(database_url=first.platform.url, home=first.platform.home, **tables)
    api, started = first.operator, asyncio.Event()

    async def answer(*asked):
        await started.wait()
        return costly(*asked)

    def calls():
        return len(first.model.asked) + len(second.model.asked)

    first.model.answer = second.model.answer = answer
    await api.publish(quiz(public=15, private=0))
    suite_run = await api.post(
        "/api/suites", {"challenges": ["quiz"], "models": MODELS, "max_cost_usd": 0.16}
    )
    resume = f"/api/suites/{suite_run['id']}/resume"
    await eventually(lambda: first.model.asked and second.model.asked)
    started.set()

    stopped, bought = await ended(api, suite_run), calls()
    assert 16 <= bought < 16 + 4
    assert (stopped["status"], stopped["cost_usd"]) == ("failed", pytest.approx(bought / 100))
    one = next(cell for cell in stopped["cells"] if cell["stop_reason"] == "cost_limit")
    assert (await api.wait(await api.post(f"/api/episodes/{one['episode']}/resume")))["status"] == "failed"
    assert (await api.call("POST", resume, {"max_cost_usd": 0.1})).status == 409
    assert calls() == bought

    again = await ended(api, await api.post(resume))
    assert again["max_cost_usd"] == 0.32
    assert 32 <= calls() < 32 + 4
    finished = await ended(api, await api.post(resume, {"max_cost_usd": 5}))
    assert (finished["status"], finished["cost_usd"], calls()) == ("completed", 0.6, 60)


async def test_calls_whose_answers_a_crash_lost_count_and_do_not_block_a_resume(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    api, pool = deployment.operator, deployment.platform.pool

    async def answer(*asked):
        await pool.execute("UPDATE shared_caps SET spent = greatest(spent, 500000000)")
        return costly(*asked)

    deployment.model.answer = answer
    await api.publish(quiz(public=3, private=0))
    stopped = await run_suite(api, ["quiz"], MODELS[:1], max_cost_usd=0.5)

    resumed = await ended(api, await api.post(f"/api/suites/{stopped['id']}/resume"))

    assert (stopped["cells"][0]["stop_reason"], stopped["cost_usd"]) == ("cost_limit", 0.01)
    assert (resumed["status"], resumed["max_cost_usd"]) == ("completed", 1)


async def test_a_stranger_sees_no_cost_of_an_unfinished_cell_with_private_cases(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    deployment.model.answer = costly
    await deployment.operator.publish(quiz(public=0, private=20))

    theirs = await run_suite(await deployment.user("runner"), ["quiz"], MODELS[:2], max_cost_usd=0.05)

    assert (theirs["cost_usd"], theirs["cost_is_whole"]) == (None, False)
    assert 0.05 <= (await ended(deployment.operator, theirs))["cost_usd"] <= 0.06


@pytest.mark.parametrize("whole", [True, False], ids=["suite run", "episode"])
async def test_no_cap_tells_a_runner_which_of_two_private_calls_cost_more(deploy, whole):
    prices = {"a": {"input": 1.1, "output": 1.1}, "b": {"input": 8.7, "output": 8.7}}
    deployment = await deploy(lab={"prices": prices})
    deployment.model.answer = costly
    await deployment.operator.publish(quiz(public=0, private=20))
    runner, told = await deployment.user("runner"), []

    for model in ("lab:a", "lab:b"):
        stopped = await run_suite(runner, ["quiz"], [model], max_cost_usd=0.000001)
        episode = {"id": stopped["cells"][0]["episode"]}
        await runner.landed(episode)
        resume = f"/api/suites/{stopped['id']}/resume" if whole else f"/api/episodes/{episode['id']}/resume"
        refusals = [(await runner.call("POST", resume, {"max_cost_usd": cap})).json for cap in (0.001, 0.005)]
        await runner.post(resume)
        (resumed,) = await runner.events(episode, type="resumed")
        told.append((refusals, resumed["data"]["max_cost_nanodollars"]))

    assert told[0] == told[1]
    assert ("up to $0.0100" in told[0][0][1]["error"]["message"], told[0][1]) == (True, 10**7)


async def test_no_cap_tells_a_runner_what_a_private_reply_that_broke_off_cost(deploy):
    prices = {"a": {"input": 0, "output": 1.2341}, "b": {"input": 0, "output": 0}}
    deployment = await deploy(lab={"prices": prices})
    tries = {"a": iter([broken(), "0"]), "b": iter([web.Response(status=401)])}
    deployment.model.answer = lambda model, _: next(tries[model])
    await deployment.operator.publish(quiz(public=0, private=1))
    runner = await deployment.user("runner")
    stopped = await run_suite(runner, ["quiz"], MODELS[:2], max_cost_usd=1)

    refused = await runner.call("POST", f"/api/suites/{stopped['id']}/resume", {"max_cost_usd": 0.001})

    assert [cell["status"] for cell in stopped["cells"]] == ["completed", "failed"]
    assert "up to $0.0100" in refused.json["error"]["message"]


async def test_an_episode_that_waits_past_its_deadline_for_a_worker_still_runs(deploy):
    idle = await deploy(worker=False)
    await idle.operator.publish(quiz())
    queued = await idle.operator.start("quiz", deadline_seconds=2)
    assert (await idle.operator.get(f"/api/episodes/{queued['id']}", wait=3.2))["status"] == "queued"

    await deploy(database_url=idle.platform.url, home=idle.platform.home)

    assert (await idle.operator.wait(queued))["score"] == 100
