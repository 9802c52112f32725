from playwright.async_api import expect

from runstone.api.pages.charts import rank_line
from runstone.api.services import leaderboards
from runstone.api.views.leaderboards import BoardChoice
from tests.pages.browsing import button, link, submit
from tests.support.deployment import quiz


async def ranked(deployment, *models):
    """The model `lab:N` gets N of the four cases right."""
    deployment.model.answer = lambda model, prompt: prompt[-1] if prompt[-1] < model else "no"
    await deployment.operator.publish(quiz(public=4, private=0, allow_local_execution=True))
    return [await deployment.operator.run("quiz", f"lab:{model}") for model in models]


async def test_a_board_is_read_as_of_a_time_and_leads_to_its_runs(deployment, visit):
    weak, strong = await ranked(deployment, 1, 3)
    await deployment.operator.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    page = await visit(await deployment.signed_in("other"), "/challenges/quiz/leaderboard")
    entries = page.locator("#board .name a")

    await expect(entries).to_have_text(["lab:3", "lab:1"])
    assert await page.locator("#board circle").first.get_attribute("cx") == "75.0%"
    await expect(page.locator(".ranks path")).to_have_count(2)
    await page.get_by_label("As of").fill(weak["ended_at"])
    await button(page, "Show").click()
    await expect(entries).to_have_text(["lab:1"])
    await link(page, "Back to the present").click()
    await link(page, "Self-reported").click()
    await expect(entries).to_have_text(["ollama:m"])
    await link(page, "Trusted").click()
    await entries.get_by_text("lab:3").click()
    await page.locator(f"#{strong['id']}").click()
    await expect(page).to_have_url(f"/episodes/{strong['id']}")


async def test_history_marks_local_runs_and_puts_two_side_by_side(deployment, visit):
    episodes = await ranked(deployment, 1, 3)
    await deployment.operator.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    page = await visit(await deployment.signed_in("other"), "/episodes")
    await expect(page.locator("tr", has=page.get_by_text("Local execution", exact=True))).to_contain_text(
        "ollama:m"
    )

    await page.get_by_label("Provenance").select_option("platform_verified")
    await button(page, "Filter").click()
    await expect(page.locator("tbody tr")).to_have_count(2)
    for episode in episodes:
        await page.get_by_label(f"Compare {episode['id']}").check()
    await button(page, "Compare").click()
    await expect(page.locator("#finding")).to_contain_text("Not comparable")
    await page.get_by_label("Vary model").check()
    await button(page, "Compare again").click()

    await expect(page.locator("#finding")).to_contain_text("+50.0 points")
    await expect(page.locator("section:has(h2:text-is('Improved')) .name")).to_have_text(["c1", "c2"])


async def test_a_line_of_ranks_agrees_with_the_board_as_of_each_change(deployment):
    await ranked(deployment, 2, 1, 4, 2, 3)
    asked = deployment.platform, "quiz"
    changes = (await leaderboards.history(*asked, BoardChoice())).items
    boards = [
        await leaderboards.show(*asked, BoardChoice(as_of=str(each.position))) for each in changes[::-1]
    ]
    assert len(boards[-1].items) == 4

    for row in boards[-1].items:
        ranks = [{each.entry: each.rank for each in board.items}.get(row.entry) for board in boards]
        assert rank_line(row, changes).ranks == ranks


async def test_only_an_operator_rebuilds_a_leaderboard_and_sees_its_progress(deployment, visit):
    await ranked(deployment, 1, 3)
    assert (await submit(await deployment.signed_in("other"), "/operations")).status == 403
    page = await visit(await deployment.signed_in("operator", operator=True), "/operations")
    await expect(page.locator("#checkpoint")).to_contain_text("Covers")
    page.once("dialog", lambda dialog: dialog.dismiss())
    await button(page, "Rebuild all").press("Enter")
    assert (await deployment.operator.get("/api/projections"))["latest_job"] is None
    await page.reload()
    page.on("dialog", lambda dialog: dialog.accept())

    # A rebuild cannot end while the generation that it replaces is locked.
    async with deployment.platform.log.transaction() as holder:
        await holder.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        await holder.execute("SELECT FROM projection_generations WHERE name = 'leaderboard' FOR UPDATE")
        await button(page, "Rebuild leaderboard").click()
        await expect(page.get_by_role("progressbar", name="Events read")).to_be_visible()
        await expect(button(page, "Rebuild leaderboard")).to_be_disabled()

    await expect(page.locator("#job")).to_contain_text("Succeeded")
    await expect(page.locator("tr", has_text="leaderboard").locator("td").nth(1)).to_have_text("2")
    await button(page, "Dry run of history").click()
    await expect(page.locator("#job")).to_contain_text("not compared: history")
    await expect(page.locator("#job")).not_to_contain_text("would change")
    await button(page, "Dry run of all").click()
    await expect(page.locator("#job")).to_contain_text("0 leaderboard rows would change")
    await page.goto("/challenges/quiz/leaderboard")
    await expect(page.locator("#board .name a")).to_have_text(["lab:3", "lab:1"])


async def test_an_environment_is_defined_published_bound_listed_and_unbound(deployment, visit):
    owner = await deployment.signed_in("owner")
    await owner.publish(quiz())
    page = await visit(owner, "/environments")
    page.on("dialog", lambda dialog: dialog.accept())

    await page.get_by_label("Name").fill("pinned")
    await button(page, "Define").click()
    await button(page, "Publish a model-only version").click()
    await page.get_by_label("Challenge").fill("quiz")
    await button(page, "Bind").click()
    await expect(page.locator("#run-card")).to_contain_text("Bound to pinned, version 1")
    await link(page, "pinned").click()
    await expect(page.locator(".binding")).to_contain_text("quiz to version 1, by owner")
    await button(page, "Unbind quiz").click()

    await expect(page.locator(".binding")).to_have_count(0)
    assert "Bound to" not in (await owner.call("GET", "/challenges/quiz")).text
