"""A suite run's cells, figures and gate, through the API."""

import asyncio
import io
import re

import pytest

from runstone.engine.audit.replaying import replay
from runstone.engine.domain.ranking.task_scores import holm_adjusted
from tests.suite_runs.support import ended, run_suite, scores, with_quizzes
from tests.support.deployment import echo, eventually, quiz
from tests.support.judges import RUBRIC, marks


async def test_each_cell_is_an_ordinary_episode_with_the_board_s_interval_and_the_diff_s_difference(
    deployment,
):
    api = deployment.operator
    await with_quizzes(deployment, "first", "second", cases=20, private=5)

    suite_run = await run_suite(
        api, ["first", {"slug": "second", "repeats": 2}], ["lab:20", "lab:5"], baseline="lab:20"
    )

    assert suite_run["status"] == "completed"
    assert list(scores(suite_run).values()) == [100, 25, 100, 25]
    assert [cell["total"] for cell in suite_run["cells"]] == [20, 20, 40, 40]
    for cell in suite_run["cells"][1::2]:
        board = await api.get(f"/api/challenges/{cell['challenge']}/leaderboard")
        diff = await api.get(f"/api/episodes/{cell['baseline']}/diff/{cell['episode']}", vary="model")
        assert (cell["model"], cell["interval"]) == ("lab:5", board["items"][1]["interval"])
        assert diff["difference"].items() <= cell["difference"].items()
    assert [each.split(" is ")[0] for each in suite_run["gate"]["objections"]] == [
        "lab:5 on first",
        "lab:5 on second",
    ]
    assert [each["id"] for each in await api.items("/api/suites")] == [suite_run["id"]]


async def test_a_contender_s_skill_and_settings_are_laid_over_the_suite_run_s(deployment):
    await with_quizzes(deployment, "quiz")
    terse = {"name": "terse", "model": "lab:4", "skill": "Be terse.", "settings": {"temperature": 0}}

    suite_run = await run_suite(
        deployment.operator, ["quiz"], ["lab:4", terse], settings={"temperature": 1, "seed": 7}
    )

    plain, skilled = [
        await deployment.operator.get(f"/api/episodes/{each['episode']}") for each in suite_run["cells"]
    ]
    assert (plain["settings"], plain["skill"]) == ({"temperature": 1, "seed": 7}, None)
    assert (skilled["settings"], skilled["skill"]["version"]) == ({"temperature": 0, "seed": 7}, 1)


async def test_a_row_may_be_a_subset_which_is_compared_and_is_on_no_board(deployment):
    await with_quizzes(deployment, "quiz", cases=20, private=5)
    rows = ["quiz", {"slug": "quiz", "name": "ends", "cases": ["c0", "c19"]}]

    suite_run = await run_suite(deployment.operator, rows, ["lab:20", "lab:2"], limit=8, baseline="lab:20")

    assert list(scores(suite_run).values()) == [100, 25, 100, 50]
    assert [cell["difference"]["mean"] for cell in suite_run["cells"][1::2]] == [-75, -50]
    assert (await deployment.operator.get("/api/challenges/quiz/leaderboard"))["items"] == []


async def test_a_drop_that_one_comparison_would_call_significant_is_chance_among_many(deployment):
    await with_quizzes(deployment, "quiz", cases=20)
    equals = [{"name": f"same-{n}", "model": "lab:20"} for n in range(7)]

    alone, among_many = [
        await run_suite(deployment.operator, ["quiz"], ["lab:20", "lab:12", *others], baseline="lab:20")
        for others in ([], equals)
    ]

    assert (alone["gate"]["passed"], among_many["gate"]["passed"]) == (False, True)
    assert among_many["cells"][1]["difference"]["p_value"] < 0.05


def test_holm_s_adjustment_steps_down_and_keeps_the_order():
    assert holm_adjusted([0.01, 0.04, 0.03, 0.005, 1]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 1])


async def test_a_cell_with_no_score_or_a_disqualified_one_never_passes_the_gate(deployment):
    api = deployment.operator
    await with_quizzes(deployment, "quiz")
    scored = await run_suite(api, ["quiz"], ["lab:2", "lab:4"], baseline="lab:2")
    await api.post(f"/api/episodes/{scored['cells'][1]['episode']}/disqualify", {"reason": "It peeked."})

    broken = await run_suite(api, ["quiz"], ["lab:broken", "lab:4"], baseline="lab:broken")

    assert scored["gate"]["passed"]
    assert (await ended(api, scored))["gate"]["objections"] == ["lab:4 on quiz was disqualified."]
    assert (broken["status"], broken["gate"]["objections"]) == (
        "failed",
        ["lab:broken on quiz has no score."],
    )


async def test_whatever_is_wrong_with_any_cell_refuses_all_of_them(deploy):
    deployment = await deploy(limits={"concurrent_episodes": 4})
    await with_quizzes(deployment, "quiz", "other")
    await deployment.operator.publish(echo())
    size = await deployment.platform.log.size()

    for fault, status, said in [
        ({"challenges": ["quiz", "missing"]}, 404, "missing"),
        ({"challenges": ["quiz", "echo"]}, 409, "lab:1 on echo"),
        ({"challenges": ["quiz", "quiz"]}, 400, "twice"),
        ({"challenges": []}, 400, "at least one"),
        ({"models": ["lab:1", "nowhere:2"]}, 400, "nowhere:2 on quiz"),
        ({"models": ["lab:1", {"model": "lab:2", "skill": "absent"}]}, 404, "no skill"),
        ({"models": ["lab:1", "lab:2", "lab:3"]}, 400, "waiting will not help"),
        ({"models": [f"lab:{n}" for n in range(501)]}, 400, "1,002 cells"),
        ({"challenges": [{"slug": "quiz", "failed_in": ""}]}, 404, "lab:1 on quiz"),
        ({"baseline": "lab:9"}, 400, "lab:1, lab:2"),
        ({"fail_on_regression": True}, 400, "needs a baseline"),
        ({"max_cost_usd": 1}, 400, "no price"),
    ]:
        asked = {"challenges": ["quiz", "other"], "models": ["lab:1", "lab:2"]} | fault
        reply = await deployment.operator.call("POST", "/api/suites", asked)
        assert (reply.status, said in reply.text) == (status, True), reply.text
    assert (await deployment.platform.log.size(), deployment.model.asked) == (size, [])


async def test_a_stranger_s_gate_finds_a_small_fall_in_private_marks_and_shows_no_spread(deployment):
    def answer(model, prompt):
        if model != "judge":
            return model
        right = "yes" if re.search(r"Say \d*[02468]\b", prompt) else "no"
        return marks(deployment.model, right, clear="poor" if "vague" in prompt else "good")

    deployment.model.answer = answer
    await deployment.operator.publish(quiz(public=0, private=24, judge=RUBRIC))
    runner = await deployment.user("runner")

    theirs = await run_suite(runner, ["quiz"], ["lab:lucid", "lab:vague"], baseline="lab:lucid")

    lucid, vague = theirs["cells"]
    assert vague["interval"][1] > lucid["interval"][0]
    assert theirs["gate"]["objections"] == ["lab:vague on quiz is 25.00 points below its baseline."]
    keeper_s = (await ended(deployment.operator, theirs))["cells"][1]["difference"]
    withheld = dict.fromkeys(("low", "high", "p_value", "adjusted_p_value"))
    assert None not in keeper_s.values()
    assert vague["difference"] == keeper_s | withheld


async def test_only_its_owner_cancels_it_and_that_is_final(deployment):
    await with_quizzes(deployment, "quiz")
    may_answer = asyncio.Event()

    async def answer(model, prompt):
        await may_answer.wait()
        return "0"

    deployment.model.answer = answer
    runner, other = await deployment.user("runner"), await deployment.user("other")
    asked, key = {"challenges": ["quiz"], "models": ["lab:1", "lab:2"]}, {"idempotency-key": "once"}
    first, again = [(await runner.call("POST", "/api/suites", asked, headers=key)).json for _ in range(2)]
    path = f"/api/suites/{first['id']}"
    await eventually(lambda: deployment.model.asked)

    assert [(await other.call("POST", f"{path}/{verb}")).status for verb in ("cancel", "resume")] == [
        403,
        403,
    ]
    await runner.post(f"{path}/cancel")
    may_answer.set()

    cancelled = await other.get(path)
    assert {cancelled["status"], *(cell["status"] for cell in cancelled["cells"])} == {"cancelled"}
    assert [(await runner.call("POST", f"{path}/{verb}")).status for verb in ("cancel", "resume")] == [
        409,
        409,
    ]
    assert (again["id"], len(await runner.items("/api/episodes"))) == (first["id"], 2)
    assert (await runner.call("GET", f"/api/suites/{first['cells'][0]['episode']}")).status == 404


async def test_exports_replay_and_a_challenge_s_own_says_nothing_of_the_suite_run(deployment):
    await with_quizzes(deployment, "quiz", "elsewhere")
    suite_run = await run_suite(deployment.operator, ["quiz", "elsewhere"], ["lab:1"], name="hush-hush")

    whole, own = [
        (await deployment.operator.call("GET", "/api/audit/export", **subject)).text
        for subject in ({}, {"challenge": "quiz"})
    ]

    for secret in (suite_run["id"][3:], "hush-hush", "suite_run", "elsewhere"):
        assert (secret in whole, secret in own) == (True, False)
    reports = [await replay(io.BytesIO(each.encode())) for each in (whole, own)]
    assert [(each.ok, each.counts["episodes"]) for each in reports] == [(True, 2), (True, 1)]
