from playwright.async_api import expect

from tests.pages.browsing import button, link, stat
from tests.support.deployment import quiz


async def test_a_runs_failures_are_run_again_and_scores_are_read_by_tag(deployment, visit):
    challenge = quiz(public=4, private=0, few_shot={"examples": [{"prompt": "Say 9", "expected": "9"}]})
    for number, case in enumerate(challenge["cases"]):
        case["tags"] = {"<i>half</i>": ("first", "second")[number // 2]}
    deployment.model.answer = lambda _, prompt: prompt[-1].replace("3", "no")
    await deployment.operator.publish(challenge)
    runner = await deployment.signed_in("runner")
    full = await runner.run("quiz")

    page = await visit(runner, f"/episodes/{full['id']}")
    await expect(page.locator("#by-tag")).to_contain_text("Scores by <i>half</i>")
    await expect(page.locator("#by-tag tr", has_text="second")).to_contain_text("50.0")
    await expect(page.locator(".earlier-turns")).to_contain_text("Say 9")
    async with page.expect_download() as download:
        await page.get_by_text("Export", exact=True).click()
        await page.get_by_role("link", name="CSV").click()
    assert (await download.value).suggested_filename == f"{full['id']}.csv"

    await link(page, "Run the failures").click()
    await page.get_by_label("Tags").fill("<i>half</i>=second\n")
    await button(page, "Run").click()
    await expect(stat(page, "Score")).to_have_text("0.0")
    await expect(page.locator("#subset")).to_contain_text("has 1 of the challenge's cases")

    await link(page, "Leaderboard").click()
    await link(page, "By tag").click()
    await expect(page.locator("#by-tag tr", has_text="first")).to_contain_text("100.0")
    await page.goto(f"/compare?baseline={full['id']}&candidate={full['id']}")
    await expect(page.locator(".by-tag tr", has_text="second")).to_contain_text("+0.0")
