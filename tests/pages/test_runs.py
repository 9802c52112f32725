import asyncio
import json
import re

from aiohttp import web
from playwright.async_api import expect

from tests.pages.browsing import button, link, stat, submit, text_of
from tests.support.deployment import echo, eventually, quiz


def hold_back(deployment, last_word):
    """The model answers that one prompt once the returned event is set."""
    released = asyncio.Event()

    async def answer(model, prompt):
        if prompt.endswith(last_word):
            await released.wait()
        return prompt.split()[-1]

    deployment.model.answer = answer
    return released


async def test_a_run_is_started_watched_to_its_end_and_proved(deployment, visit):
    released = hold_back(deployment, "1")
    await deployment.operator.publish(quiz(public=3, private=0))
    page = await visit(await deployment.signed_in("runner"), "/challenges/quiz", refused=[400])
    await expect(page.locator("#runtime")).to_have_count(0)

    await page.get_by_text("Write a new skill").click()
    await page.get_by_label("Name").fill("terse")
    await page.get_by_label("Instructions").fill("Be brief.\nBe right.")
    await page.get_by_label("Model").fill("unknown:model")
    await button(page, "Run").click()
    await expect(page.get_by_role("alert")).to_contain_text("unknown")
    await page.get_by_label("Model").fill("lab:model")
    await page.get_by_label("Temperature").fill(".5")
    await deployment.operator.publish(quiz(public=5, private=0))
    await button(page, "Run").dblclick()

    await expect(stat(page, "Steps done")).to_have_text("2 of 3")
    released.set()
    await expect(stat(page, "Score")).to_have_text("100.0")
    (episode,) = await deployment.operator.items("/api/episodes")
    assert episode["settings"] == {"temperature": 0.5}
    assert deployment.model.asked[0][1][0]["content"] == "Be brief.\nBe right."
    await page.locator("#step-1").press("Enter")
    await expect(page.locator("#step")).to_contain_text("Say 1")
    await expect(page.locator("#step-1")).to_be_focused()
    await link(page, "Trace").click()
    await expect(page.locator("#trace rect")).to_have_count(3)
    await link(page, "Proof").click()
    async with page.expect_download() as download:
        await link(page, "Download receipt").click()
    assert json.loads((await (await download.value).path()).read_text())["episode"] == episode["id"]


async def test_its_owner_cancels_a_run_and_resumes_one_that_failed(deployment, visit):
    await deployment.operator.publish(quiz())
    runner, other = await deployment.signed_in("runner"), await deployment.signed_in("other")
    deployment.model.answer = lambda model, prompt: web.json_response({}, status=401)
    path = f"/episodes/{(await runner.run('quiz'))['id']}"
    page, stale = await visit(runner, path), await visit(runner, path, refused=[409])

    released = hold_back(deployment, "1")
    await button(page, "Resume").dblclick()
    await expect(page.locator("#status")).to_have_text("Running")
    assert "/cancel" not in (await other.call("GET", path)).text
    page.once("dialog", lambda dialog: dialog.dismiss())
    await button(page, "Cancel").click()
    assert (await runner.get(f"/api{path}"))["status"] == "running"
    page.once("dialog", lambda dialog: dialog.accept())
    await button(page, "Cancel").click()

    await expect(page.locator("#status")).to_have_text("Cancelled")
    await expect(page.get_by_text("Cancelled by runner.")).to_be_visible()
    await expect(button(page, "Cancel")).to_have_count(0)
    released.set()
    await button(stale, "Resume").click()
    await link(stale, "Go back").click()
    await expect(stale.locator("#status")).to_have_text("Cancelled")


async def test_the_slider_replays_a_run_event_by_event(deployment, visit):
    deployment.model.answer = lambda model, prompt: "0"
    owner = await deployment.signed_in("owner")
    await owner.publish(quiz(public=1, private=1))
    episode = await owner.run("quiz")
    events = await owner.events(episode)
    page = await visit(owner, f"/episodes/{episode['id']}/replay")
    moment = page.locator("#moment")
    await expect(stat(moment, "Status then")).to_have_text("Queued")

    for version in range(2, len(events) + 1):
        await page.keyboard.press("ArrowRight")
        await expect(stat(moment, "Event")).to_have_text(f"{version} of {len(events)}")
        verdicts = [event["data"]["kind"] for event in events[:version] if event["type"] == "judged"]
        assert await stat(moment, "Passed").inner_text() == str(verdicts.count("passed"))
        assert await moment.locator(".cells .failed").count() == verdicts.count("wrong_answer")
        assert await stat(moment, "Score").inner_text() == ("50.0" if version == len(events) else "–")
    async with page.expect_request(re.compile("at=")) as first_shown:
        await button(page, "Play").click()
    assert (await first_shown.value).url.endswith("at=1")
    await expect(stat(moment, "Status then")).to_have_text("Running")


async def test_a_replay_shows_a_stranger_no_private_verdict_of_a_run_that_did_not_complete(deployment):
    hold_back(deployment, "3")
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(public=1, private=3))
    path = f"/episodes/{(await runner.start('quiz'))['id']}"

    async def phases(api):
        return re.findall(r'title="Step \d: (\w+)"', (await api.call("GET", f"{path}/replay", at=99)).text)

    async def three_are_judged():
        return await phases(owner) == ["passed", "passed", "passed", "started"]

    await eventually(three_are_judged)
    await runner.post(f"/api{path}/cancel")

    assert await phases(runner) == ["passed", "pending", "pending", "pending"]


async def test_the_run_card_explains_each_reason_that_a_runtime_is_unavailable(deploy, visit):
    switched_off, workerless = await deploy(), await deploy(sandbox={}, worker=False)
    browsing = echo("browse", blueprint={"sandbox_type": "browser"})

    for deployment, challenge, reason, remedy in (
        (switched_off, echo(), "runtime_disabled", "enabled = true"),
        (workerless, echo(), "worker_not_configured", "runstone worker"),
        (workerless, browsing, "unsupported_sandbox_type", 'sandbox_type = "python"'),
    ):
        await deployment.operator.publish(challenge)
        page = await visit(await deployment.signed_in("runner"), f"/challenges/{challenge['slug']}")

        await expect(button(page, "Sandbox runtime unavailable")).to_be_disabled()
        for text in ("Unavailable", reason, remedy):
            await expect(page.locator("#runtime")).to_contain_text(text)


async def test_a_long_run_is_paged_without_losing_a_step(deployment):
    await deployment.operator.publish(quiz(public=130, private=0))
    path = f"/episodes/{(await deployment.operator.run('quiz'))['id']}"

    first = (await deployment.operator.call("GET", path)).text
    second = (await deployment.operator.call("GET", re.search(r'rel="next" href="(.*?)"', first)[1])).text

    steps = [list(map(int, re.findall(r'id="step-(\d+)"', html))) for html in (first, second)]
    assert steps == [list(range(100)), list(range(100, 130))]


async def test_a_run_is_capped_from_its_card_and_resumed_with_a_higher_cap(deploy):
    deployment = await deploy(lab={"concurrency": 1, "prices": {"model": {"input": 1e6, "output": 1e6}}})
    runner = await deployment.signed_in("runner")
    await runner.publish(quiz(public=4, private=0))

    path = (await submit(runner, "/challenges/quiz", model="lab:model", max_cost_usd=".5")).headers[
        "location"
    ]
    stopped = await runner.wait({"id": path.rpartition("/")[2]})

    assert (stopped["stop_reason"], "of $0.5000" in await text_of(runner, path)) == ("cost_limit", True)
    await submit(runner, f"{path}/resume", max_cost_usd="1000")
    assert (await runner.wait(stopped))["score"] == 100
    assert "Cost in 24 hours $" in await text_of(runner, "/account")
