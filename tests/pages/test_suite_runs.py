import asyncio

from playwright.async_api import expect

from tests.pages.browsing import button, link, stat
from tests.suite_runs.support import skilful, with_quizzes


async def test_a_suite_run_s_table_fills_in_live_and_its_failed_cells_are_resumed(deployment, visit):
    await with_quizzes(deployment, "quiz", cases=20)
    runner, may_answer, name = await deployment.signed_in("runner"), asyncio.Event(), "<b>nightly</b>"

    async def half_broken(model, prompt):
        await may_answer.wait()
        return skilful(model if model == "20" else "broken", prompt)

    deployment.model.answer = half_broken
    asked = {"challenges": ["quiz"], "models": ["lab:20", "lab:2"], "baseline": "lab:20", "name": name}
    await runner.post("/api/suites", asked | {"fail_on_regression": True})
    page = await visit(runner, "/suites")
    await link(page, name).click()
    await expect(stat(page, "Scored")).to_have_text("0 of 2 runs")

    may_answer.set()
    await expect(page.locator("#gate")).to_contain_text("lab:2 on quiz has no score.")
    deployment.model.answer = skilful
    await button(page, "Resume").click()

    await expect(stat(page, "Regressions")).to_have_text("1 in 1 comparison")
    await page.locator("#cells a", has_text="-90.0*").click()
    await expect(page.locator("main")).to_contain_text("c19")
