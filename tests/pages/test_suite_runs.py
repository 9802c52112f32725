import asyncio

from playwright.async_api import expect

from tests.episodes.test_budgets import costly
from tests.pages.browsing import button, link, stat, submit, text_of
from tests.suite_runs.support import ended, run_suite, skilful, with_quizzes
from tests.suite_runs.test_cap import MODELS, PRICES
from tests.support.deployment import quiz


async def test_a_suite_run_that_reached_its_cap_is_given_a_new_one_from_its_page(deploy):
    deployment = await deploy(lab={"prices": PRICES})
    deployment.model.answer, api = costly, await deployment.signed_in("runner")
    await api.publish(quiz(public=4, private=0))
    stopped = await run_suite(api, ["quiz"], MODELS[:2], max_cost_usd=0.02)
    path = f"/suites/{stopped['id']}"
    assert "may spend as much again" in await text_of(api, path)

    await submit(api, f"{path}/resume", max_cost_usd="1")

    assert (await ended(api, stopped))["status"] == "completed"
    assert "$0.0800 of $1.00" in await text_of(api, path)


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
    assert "Gate failed" in await text_of(runner, "/suites")
