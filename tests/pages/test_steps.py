"""What a run's page says of its steps, its failures and its waits."""

import asyncio
import re
from datetime import datetime, timedelta
from html import unescape

from aiohttp import web
from playwright.async_api import expect

from runstone.engine.gateway import waits
from runstone.engine.worker import roster
from tests.pages.browsing import button, link, stat, text_of
from tests.support.deployment import echo, eventually, open_deployment, program, quiz


def failing(status, message, *last_words):
    def answer(model, prompt):
        said = prompt.split()[-1]
        return (
            web.json_response({"error": {"message": message}}, status=status) if said in last_words else said
        )

    return answer


async def test_a_runs_owner_learns_why_private_steps_failed_but_not_what_the_provider_said(deployment):
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(public=1, private=3))
    deployment.model.answer = failing(500, "SAID7", "1", "2")
    broken = await runner.run("quiz")
    deployment.model.answer = failing(400, "maximum context length exceeded", "1")
    too_long = await runner.run("quiz")

    page = await text_of(runner, f"/episodes/{broken['id']}")

    assert "2 steps unscored. The provider failed with an error of its own." in page
    assert ("SAID7" in page, "Withheld 1 private" in page, "Unscored 2 Time" in page) == (False, True, True)
    assert "1 withheld" in await text_of(runner, "/episodes")
    assert "error of its own. (2)" in (await runner.command("episode", "show", broken["id"])).stdout
    assert [each["code"] for each in too_long["causes"]] == ["bad_request"]
    assert (await owner.get(f"/api/episodes/{too_long['id']}"))["causes"][0]["code"] == "context_overflow"


async def test_a_run_that_stands_still_says_what_it_is_waiting_for(deploy, monkeypatch):
    monkeypatch.setattr(roster, "ANNOUNCE_SECONDS", 0.05)
    monkeypatch.setattr(waits, "PATIENCE_SECONDS", 0.2)
    deployment = await deploy(lab={"concurrency": 1})
    api = deployment.operator
    await api.publish(quiz(public=0, private=1))

    async def comes_to(episode, code):
        async def has_it():
            return ((await api.get(f"/api/episodes/{episode['id']}"))["holdup"] or {}).get("code") == code

        await eventually(has_it)

    deployment.model.answer = lambda model, prompt: web.json_response(
        {}, status=429, headers={"retry-after": "1"}
    )
    first = await api.start("quiz")
    await comes_to(first, "rate_limited")
    assert "'lab' is limiting the rate of calls" in await text_of(api, f"/episodes/{first['id']}")
    released = asyncio.Event()

    async def hang(model, prompt):
        await released.wait()
        return "0"

    deployment.model.answer = hang
    await comes_to(first, "slow")
    await comes_to(await api.start("quiz"), "busy")
    released.set()
    assert (await api.wait(first))["holdup"] is None


async def test_with_no_worker_the_card_warns_and_the_run_says_so(deploy):
    api = (await deploy(worker=False)).operator
    await api.publish(quiz())

    assert "a run would wait in the queue" in await text_of(api, "/challenges/quiz")
    assert "No worker is running" in await text_of(api, f"/episodes/{(await api.start('quiz'))['id']}")


async def test_a_run_whose_sandbox_no_worker_has_says_so_and_a_model_only_one_does_not(databases, tmp_path):
    never = asyncio.Event()
    async with databases.fresh() as url:
        async with open_deployment(tmp_path, url, sandbox={}) as earlier:
            earlier.model.answer = lambda model, prompt: never.wait()
            await earlier.operator.publish(echo())
            stranded = await earlier.operator.start("echo")
        async with open_deployment(tmp_path, url) as later:
            api = later.operator
            await api.publish(quiz())

            holdup = (await api.get(f"/api/episodes/{stranded['id']}"))["holdup"]
            assert (holdup["code"], "switched off" in holdup["message"]) == ("no_environment", True)
            assert "No worker has the sandbox" in await text_of(api, f"/episodes/{stranded['id']}")
            assert (await api.start("quiz"))["holdup"] is None


async def test_steps_are_filtered_and_searched_but_never_by_a_private_cases_text(deployment):
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(public=2, private=1))
    completed = await runner.run("quiz", repeats=2)
    deployment.model.answer = failing(500, "down", "1")
    failed = await runner.run("quiz")

    async def found(api, episode, **query):
        return [(step["case_id"], step.get("repeat")) for step in await api.steps(episode, **query)]

    assert await found(runner, failed, unscored="true") == [("c1", None)]
    shown = await runner.command("episode", "show", failed["id"], "--unscored", "--json")
    assert [step["case_id"] for step in shown.json["steps"]] == ["c1"]
    assert await found(runner, completed, search="SAY 1") == [("c1", 1), ("c1", 2)]
    assert await found(runner, completed, search="say 2") == []
    assert await found(owner, completed, search="say 2") == await found(runner, completed, search="c2") != []
    assert "repeat 2 of 2" in await text_of(runner, f"/episodes/{completed['id']}/steps/4")
    html = (await runner.call("GET", f"/episodes/{failed['id']}", only="unscored")).text
    assert re.findall(r'id="step-(\d+)"', html) == ["1"]


async def test_a_link_to_a_step_shows_it_in_the_list_and_previous_leads_back(deployment, visit):
    reader = await deployment.signed_in("reader")
    await reader.publish(quiz(public=260, private=0))
    page = await visit(reader, f"/episodes/{(await reader.run('quiz'))['id']}/steps/250")
    await expect(page.locator("#step-250")).to_be_in_viewport()

    await link(page, "← Previous page").click()
    await expect(page.locator("#steps a").first).to_have_id("step-100")
    await link(page, "Previous").click()
    await expect(page.locator("#step h2")).to_have_text("c99")
    await expect(page.locator("#steps [aria-current]")).to_have_id("step-99")
    await page.get_by_label("Search the cases").fill("c25")
    await button(page, "Search").click()
    await expect(page.locator("#steps a")).to_have_count(11)


async def test_a_click_is_not_lost_when_the_list_changes_under_it(deployment, visit):
    gates = {word: asyncio.Event() for word in "23"}

    async def answer(model, prompt):
        if prompt[-1] in gates:
            await gates[prompt[-1]].wait()
        return prompt[-1]

    deployment.model.answer = answer
    runner = await deployment.signed_in("runner")
    await runner.publish(quiz(public=4, private=0))
    page = await visit(runner, f"/episodes/{(await runner.start('quiz'))['id']}")
    await expect(stat(page, "Steps done")).to_have_text("2 of 4")

    await page.locator("#step-1").hover()
    await page.mouse.down()
    gates["2"].set()
    async with page.expect_response(page.url):
        pass
    await page.wait_for_timeout(200)
    await page.mouse.up()

    await expect(page.locator("#step h2")).to_have_text("c1")


async def test_a_verdict_shows_what_was_read_what_else_would_do_and_how_the_score_is_made(deployment):
    case = {
        "id": "c",
        "prompt": "How many?",
        "expected": "12",
        "also_accepted": ["13"],
        "visibility": "public",
    }
    await deployment.operator.publish(quiz(judge={"type": "numeric"}, cases=[case], scoring="task"))
    deployment.model.answer = lambda model, prompt: "Six and five make eleven.\nAnswer: 11"
    episode = await deployment.operator.run("quiz")
    again = await deployment.operator.wait(
        await deployment.operator.post(f"/api/episodes/{episode['id']}/rejudge")
    )

    page = await text_of(deployment.operator, f"/episodes/{again['id']}")

    for shown in (
        "Read as the answer 11 By the rule:",
        "Also accepted: 13",
        "Scored by task",
        "Rejudging",
        "quiz v1",
    ):
        assert shown in page


async def test_a_tracebacks_lines_are_those_shown_and_a_kill_for_memory_is_named(sandboxed):
    api, prompt = sandboxed.operator, 'import math\n\n\ndef root(x):\n    """Its square root."""\n'
    case = {"id": "c", "prompt": prompt, "check": "assert root(4) == 2"}
    await api.publish(echo("completing", judge={"type": "check", "completes_prompt": True}, cases=[case]))
    await api.publish(echo("hungry", public=1, private=0))
    sandboxed.model.answer = lambda model, prompt: program("    return 1 / 0")
    html = (await api.call("GET", f"/episodes/{(await api.run('completing'))['id']}")).text
    sandboxed.model.answer = lambda model, prompt: program("import os\nos.kill(os.getpid(), 9)")
    killed = await text_of(api, f"/episodes/{(await api.run('hungry'))['id']}")

    cited = int(re.search(r"line (\d+), in root", unescape(html))[1])
    assert "return" in html.split('<span class="line">')[cited]
    assert "most often for want of memory" in killed


async def test_time_leaves_out_the_wait_before_a_resume(deployment):
    api = deployment.operator
    await api.publish(quiz())
    deployment.model.answer = failing(500, "down", "1")
    failed = await api.run("quiz")
    deployment.model.answer = failing(500, "down")
    await api.post(f"/api/episodes/{failed['id']}/resume")

    episode = await api.wait(failed)

    events = await api.events(episode)
    began, ended = (
        [datetime.fromisoformat(event["time"]) for event in events if event["type"] in types]
        for types in (["attempt_started"], ["failed", "completed"])
    )
    worked = sum((end - start for start, end in zip(began, ended, strict=True)), timedelta())
    assert (episode["duration_ms"], episode["causes"]) == (worked // timedelta(milliseconds=1), [])
