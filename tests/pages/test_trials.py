"""A trial on the run page, live and afterwards, and what pages say of a workspace challenge."""

import asyncio

from playwright.async_api import expect

from runstone.engine.domain.generation import Reply, ToolCall
from runstone.sandbox.workspace.task import TaskFile
from tests.pages.browsing import link, stat, text_of
from tests.trials.support import PRICES, REWARD_IS_THE_ANSWER, SOLVE, Agent, challenge, task

MARKUP = "<img src=x onerror=alert(1)>"


async def test_a_trial_is_shown_live_and_then_with_its_diff_tests_and_replay(deploy, visit):
    deployment = await deploy(sandbox={}, lab=PRICES)
    agent, owner = Agent(deployment.model), await deployment.signed_in("olga", operator=True)
    commands = (rf"printf '{MARKUP}\033(0'; false", "sed -i s/two/2/ notes", *["true"] * 26, SOLVE)
    files = (TaskFile("notes", b"one\ntwo\nthree\n"),)
    test = f"echo TEST-MARKER; {REWARD_IS_THE_ANSWER}"
    tasks = (
        task("long", *commands, files=files, test=test, cheats=("planted_pytest",)),
        task("hidden", "echo PRIVATE-MARKER", visibility="private", cheats=()),
    )
    await owner.publish(challenge(*tasks, keep_services=["hidden"]))
    agent.instead["long", 3] = Reply(MARKUP, reasoning="Hm", tool_calls=(ToolCall("x", "python", "{"),))
    has_come, may_go = agent.hold("long", 2)
    episode = await owner.start("tasks")
    address = f"/episodes/{episode['id']}"
    page = await visit(owner, f"{address}")
    await asyncio.wait_for(has_come.wait(), 60)

    await expect(page.locator("#step-0")).to_contain_text("Running")
    await page.locator("#step-0").click()
    pane = page.locator("#step")
    await expect(pane.locator(".turn")).to_have_count(2)
    await expect(pane.locator(".call").first).to_contain_text(f"{MARKUP}␛(0")
    await expect(pane.locator(".call").first).to_contain_text("Exit code 1")
    await page.evaluate("document.getElementById('trial-0-turn-1').wasKept = true")
    await link(page, "All turns").evaluate("link => history.replaceState(null, '', link.href + '?after=0')")
    may_go.set()

    await expect(pane.locator(".ending")).to_contain_text("The agent finished.")
    await expect(pane.locator("#trial-0-tests")).to_contain_text("TEST-MARKER")
    assert await page.evaluate("document.getElementById('trial-0-turn-1').wasKept")
    await expect(pane.locator(".turn")).to_have_count(25)
    await expect(pane.locator("#trial-0-turn-4")).to_contain_text("Not run")
    await expect(pane.locator(".diff").first.locator("span")).to_have_text(
        ["@@ -1,3 +1,3 @@", " one", "-two", "+2", " three"]
    )
    assert await page.locator("main img").count() == 0

    turns = await owner.items(f"/api{address}/steps/0/turns")
    await page.get_by_label("Replay by turn").fill("2")
    await expect(pane.locator(".turn")).to_have_count(1)
    await expect(pane.locator(".command")).to_have_text("sed -i s/two/2/ notes")
    await expect(stat(pane, "Tokens out")).to_have_text(
        str(sum(t["usage"]["output_tokens"] for t in turns[:2]))
    )
    await expect(pane.locator(".diff")).to_have_count(0)
    await page.get_by_label("Replay by turn").fill("30")
    await expect(pane.locator(".diff")).to_have_count(2)
    await link(page, "All turns").click()
    await link(page, "Later →").first.click()
    await expect(pane.locator(".turn")).to_have_count(5)

    await owner.wait(episode)
    stranger = await deployment.signed_in("sam")
    public = await text_of(stranger, f"{address}/steps/0")
    assert "sed -i" in public
    assert "TEST-MARKER" not in public
    assert "PRIVATE-MARKER" in await text_of(owner, f"{address}/steps/1")
    assert "PRIVATE-MARKER" not in await text_of(stranger, f"{address}/steps/1", at=1)
    for path in ("/challenges/tasks", "/challenges/tasks/leaderboard"):
        said = await text_of(stranger, path)
        assert "1 task can still be cheated A known cheat earns a reward with no work done, in: long" in said
        assert "could tamper with them, in: hidden" in said
