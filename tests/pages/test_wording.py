"""A page says nothing that did not happen, and gives the reason for a figure that it leaves out."""

from runstone.api.pages import formats
from runstone.api.views.trials import ToolUse
from tests.pages.browsing import text_of
from tests.support.deployment import quiz


async def test_a_capped_run_says_why_its_cost_is_not_shown(deploy):
    deployment = await deploy(lab={"concurrency": 1, "prices": {"model": {"input": 1e6, "output": 1e6}}})
    runner = await deployment.signed_in("runner")
    await deployment.operator.publish(quiz())
    address = f"/episodes/{(await runner.run('quiz', max_cost_usd=0.5))['id']}"

    page = await text_of(runner, address, only="failed")
    keepers = await text_of(await deployment.signed_in("operator", operator=True), address)

    assert ("Cost cap $0.5" in page, "only a completed run shows them" in page) == (True, True)
    assert ("Cost cap" in keepers, "only a completed run shows them" in keepers) == (False, False)
    assert page.count("as much again") == 1
    assert ".Private" not in (await runner.call("GET", address, only="failed")).text


async def test_the_regrade_of_a_disqualified_run_blames_nobody_for_cancelling_it(deployment):
    operator, regrade = (
        await deployment.signed_in("operator", operator=True),
        "/api/challenges/quiz/leaderboard/regrade",
    )
    await operator.publish(quiz())
    await operator.post(
        f"/api/episodes/{(await operator.run('quiz'))['id']}/disqualify", {"reason": "Leaked."}
    )
    await operator.publish(quiz(title="Another title"))
    (moved,) = (await operator.post(regrade, {}))["items"]

    page = await text_of(operator, f"/episodes/{moved['episode']}")
    report = await text_of(operator, "/challenges/quiz/regrade")

    assert ("Disqualified: Leaked." in page, "Cancelled" in page) == (True, False)
    assert ("Disqualified: Leaked." in report, "unranked → unranked" in report) == (True, False)


async def test_a_comparison_words_the_settings_that_differ(deployment):
    operator = await deployment.signed_in("operator", operator=True)
    await operator.publish(quiz())
    warm, plain = await operator.run("quiz", settings={"temperature": 0.5}), await operator.run("quiz")

    page = await text_of(operator, "/compare", baseline=warm["id"], candidate=plain["id"])

    assert "Settings temperature 0.5 The defaults" in page


async def test_the_proof_promises_private_verdicts_only_to_those_who_may_read_them(deployment):
    operator = await deployment.signed_in("operator", operator=True)
    await operator.publish(quiz())
    proof = f"/episodes/{(await operator.run('quiz'))['id']}/proof"

    assert "verdicts and score can be recomputed" in await text_of(operator, proof)
    assert "verdicts on public cases can be" in await text_of(await deployment.signed_in("reader"), proof)


def test_a_cost_is_never_rounded_to_nothing_and_a_tool_s_script_keeps_its_lines():
    assert [formats.dollars(each) for each in (0, 0.00002, 0.0123)] == ["$0.00", "<$0.0001", "$0.0123"]
    calls = [ToolUse("", "bash", arguments) for arguments in ('{"command": "a\\nb", "wait": 5}', "{cut")]
    assert [formats.call_text(call) for call in calls] == ["bash\n  command: a\n  b\n  wait: 5", "bash({cut)"]


async def test_scores_by_tag_say_when_they_leave_cases_out(deployment):
    cases = [case | {"tags": {"kind": "a"}} for case in quiz()["cases"]]
    await deployment.operator.publish(quiz(cases=cases))
    episode, stranger = await deployment.operator.run("quiz"), await deployment.user("stranger")

    for path in (f"/episodes/{episode['id']}", "/challenges/quiz/tags"):
        assert "These groups hold 2 of the 3 cases" in await text_of(stranger, path)
        assert "These groups" not in await text_of(deployment.operator, path)


async def test_a_run_can_be_read_after_its_challenge_s_cases_were_erased(deployment):
    await deployment.operator.publish(quiz())
    episode = await deployment.operator.run("quiz")
    await deployment.operator.post("/api/audit/erasures", {"position": 0, "reason": "Asked for."})

    assert "c0 Passed" in await text_of(deployment.operator, f"/episodes/{episode['id']}")
