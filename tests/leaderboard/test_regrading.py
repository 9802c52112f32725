"""Bringing earlier boards' runs onto the current one, with no call to the model under test."""

import asyncio

import pytest
from aiohttp import web

from runstone.api.services import regrading
from runstone.engine.log.appending import Head, NewEvent
from runstone.engine.solving.regrade import RegradeCopy
from runstone.engine.solving.solver import Unanswerable
from tests.audit.exports import export, replay, said
from tests.support.deployment import eventually, quiz

BOARD = "/api/challenges/quiz/leaderboard"
REGRADE = f"{BOARD}/regrade"


def version(expected, order=range(4), **fields):
    cases = [
        {
            "id": f"c{n}",
            "prompt": f"Say {n}",
            "expected": expected[n],
            "visibility": "private" if n % 2 else "public",
        }
        for n in order
    ]
    return quiz(cases=cases, allow_local_execution=True, **fields)


async def regraded(api, slug="quiz", **body):
    await api.post(path := f"/api/challenges/{slug}/leaderboard/regrade", body)

    async def done():
        return not (report := await api.get(path))["counts"]["moving"] and report

    return await eventually(done)


def scores(rows):
    return [(row["rank"], row["model"], row["score"], row["attempts"]) for row in rows]


@pytest.fixture
async def users(deployment):
    """Version 1 expects a wrong answer of two cases, which the model `parrot` gives."""
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(version("01xx"))
    deployment.model.answer = lambda model, prompt: (
        "x" if model == "parrot" and prompt[-1] > "1" else prompt[-1]
    )
    return owner, runner


async def test_a_mended_answer_key_moves_every_run_and_leaves_the_old_board_as_it_was(deployment, users):
    owner, runner = users
    right, _ = await runner.run("quiz", "lab:right", repeats=2), await runner.run("quiz", "lab:parrot")
    local = await runner.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    while (claim := await runner.call("POST", f"/api/v1/runs/{local['id']}/claim")).status == 200:
        answer = {"claim_id": claim.json["claim_id"], "answer": claim.json["messages"][-1]["content"][-1]}
        await runner.post(f"/api/v1/runs/{local['id']}/answers", answer)
    await runner.wait(await runner.post(f"/api/episodes/{right['id']}/rejudge"))
    before, calls = await runner.items(BOARD), len(deployment.model.asked)
    await owner.publish(version("0123", order=(3, 2, 1, 0)))
    assert (await runner.call("POST", REGRADE)).status == 403
    assert "leaderboard quiz --regrade" in (await runner.command("leaderboard", "quiz")).stdout

    ran = await owner.command("leaderboard", "quiz", "--regrade", "--json")

    assert (ran.exit_code, ran.json["counts"]["moved"], len(deployment.model.asked)) == (0, 3, calls)
    after = await runner.items(BOARD)
    assert scores(after) == [(1, "lab:right", 100, 1), (2, "lab:parrot", 50, 1)]
    assert (after[0]["owner"], after[0]["output_tokens"]) == ("runner", before[1]["output_tokens"])
    assert scores(await runner.items(BOARD, board="self_reported")) == [(1, "ollama:m", 100, 1)]
    assert await runner.items(BOARD, version=1) == before
    assert ran.json["items"][0]["verdicts"] == {
        "now_pass": 4,
        "now_fail": 0,
        "now_passing_cases": ["c3", "c2"],
        "now_failing_cases": [],
    }
    moves = [(each["model"], each["rank_before"], each["rank_after"]) for each in ran.json["ranks"]]
    assert moves == [("lab:right", 2, 1), ("lab:parrot", 1, 2), ("ollama:m", 1, 1)]
    for reader in users:
        assert said(await replay(await export(reader, challenge="quiz"))) == ""

    size = await deployment.platform.log.size()
    assert "2 -> 1" in (await owner.command("leaderboard", "quiz", "--regrade")).stdout
    assert await deployment.platform.log.size() == size
    await owner.publish(version("0x23"))
    await regraded(owner)
    assert scores(await runner.items(BOARD)) == [(1, "lab:right", 75, 1), (2, "lab:parrot", 25, 1)]


async def test_the_page_offers_a_regrade_to_the_keeper_alone_and_reports_it(deployment, users):
    await users[1].run("quiz")
    owner, page = await deployment.signed_in("owner"), "/challenges/quiz/regrade"
    assert page not in (await owner.call("GET", "/challenges/quiz/leaderboard")).text
    await users[0].publish(version("0123"))
    assert page in (await owner.call("GET", "/challenges/quiz/leaderboard")).text
    assert page not in (await users[1].call("GET", "/challenges/quiz/leaderboard")).text
    assert "Regrade 1 run" in (await owner.call("GET", page)).text
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert (await owner.call("POST", page, b"go=on", headers=form)).status == 303
    await regraded(users[0])
    assert "50.0 → 100.0" in (await owner.call("GET", page)).text.replace(".00", ".0")


async def test_cancellations_and_disqualifications_move_with_their_runs(deploy):
    deployment, hold = await deploy(lab={"concurrency": 1}), asyncio.Event()
    operator, runner = deployment.operator, await deployment.user("runner")
    await operator.publish(version("01xx"))
    good, cheat, late = [await runner.run("quiz") for _ in range(3)]
    await operator.post(f"/api/episodes/{cheat['id']}/disqualify", {"reason": "Leaked."})

    async def wrongly(*_):
        await hold.wait()
        return "no"

    deployment.model.answer, deployment.model.asked = wrongly, []
    stopped = await runner.start("quiz")
    await eventually(lambda: deployment.model.asked)
    await runner.post(f"/api/episodes/{stopped['id']}/cancel")
    hold.set()
    await runner.landed(stopped)
    await operator.publish(version("0123"))

    moved = {run["original"]: run["episode"] for run in (await regraded(operator))["items"]}

    (row,) = await runner.items(BOARD)
    assert [row[name] for name in ("attempts", "completed", "cancelled", "disqualified", "draws")] == [
        4,
        2,
        1,
        1,
        9,
    ]
    assert (row["score"], row["disqualifications"][0]["reason"]) == (
        pytest.approx(100 * (2 / 3 + 3) / 4),
        "Leaked.",
    )
    await operator.post(f"/api/episodes/{moved[late['id']]}/disqualify", {"reason": "Also."})
    await operator.post(f"/api/episodes/{good['id']}/disqualify", {"reason": "And this."})
    for number in (1, 2):
        assert (await runner.get(BOARD, version=number))["unranked"][0]["disqualified"] == 3
    assert said(await replay(await export(runner))) == ""


async def test_a_cancelled_run_stays_cancelled_though_all_its_answers_had_landed(deployment, users):
    (owner, runner), hold = users, asyncio.Event()

    async def slowly(_, prompt):
        return await hold.wait() and prompt[-1]

    deployment.model.answer = slowly
    stopped = await runner.start("quiz")
    await eventually(lambda: len(deployment.model.asked) == 4)
    await runner.post(f"/api/episodes/{stopped['id']}/cancel")
    hold.set()
    await runner.landed(stopped)
    await owner.publish(version("0123"))
    await regraded(owner)
    (row,) = await runner.items(BOARD)
    assert (row["score"], row["cancelled"], row["completed"]) == (100, 1, 0)
    assert said(await replay(await export(runner, challenge="quiz"))) == ""


async def test_draws_made_after_a_regrade_move_at_the_next_and_only_the_keeper_can_move_them(
    deployment, users
):
    owner, runner = users
    answer, refusal = deployment.model.answer, {"error": {"message": "No."}}
    deployment.model.answer = lambda _, prompt: (
        prompt[-1] if prompt[-1] < "2" else web.json_response(refusal, status=400)
    )
    partial = await runner.run("quiz")
    await owner.publish(version("0123"))
    (run,) = (await regraded(owner))["items"]
    assert (run["state"], (await runner.get(BOARD))["unranked"][0]["tasks_undrawn"]) == ("moved", 2)
    (cause,) = (await runner.get(f"/api/episodes/{run['episode']}"))["causes"]
    assert (cause["steps"], cause["message"]) == (2, "There was no recorded answer to judge.")
    for action in ("resume", "cancel"):
        assert (
            await runner.call("POST", f"/api/episodes/{run['episode']}/{action}")
        ).code == "PART_OF_A_REGRADE"

    deployment.model.answer = answer
    await runner.wait(await runner.post(f"/api/episodes/{partial['id']}/resume"))
    assert "has gone on since" in (await owner.get(REGRADE))["items"][0]["reason"]
    await regraded(owner)
    (row,) = await runner.items(BOARD)
    assert (row["score"], row["draws"], row["attempts"]) == (100, 4, 1)


async def test_a_run_that_cannot_move_is_never_a_zero(deployment, users):
    owner, runner = users
    erased = await runner.run("quiz")
    position = (await owner.events(erased, type="model_responded"))[0]["position"]
    await deployment.operator.post("/api/audit/erasures", {"position": position, "reason": "Asked for."})
    await owner.publish(version("0123"))
    (run,) = (await regraded(owner))["items"]
    board = await runner.get(BOARD)
    assert (run["state"], "erased" in run["reason"]) == ("cannot_move", True)
    assert (board["items"], board["unranked"][0]["score"]) == ([], None)
    assert said(await replay(await export(runner, challenge="quiz"))) == ""

    await owner.publish(version("0123", instructions="Be brief."))
    (run,) = (await regraded(owner))["items"]
    assert (run["state"], run["episode"], "prompts" in run["reason"]) == ("cannot_move", None, True)


async def test_a_judge_models_calls_need_confirming_and_can_be_stopped_and_taken_up_again(deployment, users):
    (owner, runner), hold = users, asyncio.Event()
    await runner.run("quiz")
    await owner.publish(
        version("0123", judge={"type": "rubric", "model": "lab:judge", "dimensions": [{"name": "ok"}]})
    )
    deployment.model.asked.clear()

    async def judge(*_):
        system = deployment.model.asked[-1][1][0]["content"]
        await hold.wait()
        return system.splitlines()[-1].replace('"level": "..."', '"level": "yes"')

    deployment.model.answer = judge
    refused = await owner.command("leaderboard", "quiz", "--regrade")
    assert (refused.exit_code, "up to 4 steps" in refused.stderr) == (2, True)
    assert (await owner.call("POST", REGRADE)).code == "CONFIRMATION_REQUIRED"
    assert deployment.model.asked == []

    await owner.post(REGRADE, {"confirm_judge_calls": True})
    await eventually(lambda: deployment.model.asked)
    assert (await owner.post(f"{REGRADE}/stop"))["counts"]["stopped"] == 1
    hold.set()
    assert (await owner.command("leaderboard", "quiz", "--regrade", "--yes")).exit_code == 0
    assert scores(await runner.items(BOARD)) == [(1, "lab:model", 100, 1)]
    assert {model for model, _ in deployment.model.asked} == {"judge"}


@pytest.mark.parametrize("left_out", [0, 1])
async def test_a_regrade_that_left_a_run_out_is_found_by_anyone(users, monkeypatch, left_out):
    owner, runner = users
    runs = [await runner.run("quiz", model) for model in ("lab:right", "lab:parrot")]
    await owner.publish(version("0123"))
    honest = regrading._create

    def picking(platform, caller, plan, moves):
        return honest(platform, caller, plan, [moves[1 - left_out]])

    monkeypatch.setattr(regrading, "_create", picking)
    await regraded(owner)
    (found,) = (await replay(await export(runner, challenge="quiz"))).mismatches
    assert (found.about, found.message) == (
        runs[left_out]["id"],
        "A regrade moved its board, and left it out.",
    )


async def test_a_run_that_reaches_an_earlier_board_during_a_regrade_is_not_left_out(
    deployment, users, monkeypatch
):
    owner, runner = users
    first = await runner.run("quiz")
    (created,) = await deployment.platform.log.read_stream(first["id"], limit=1)
    await owner.publish(version("0123"))
    honest = regrading._create

    async def overtaken(platform, *given):
        await platform.log.append(Head("ep_late"), [NewEvent(created.decoded().event)])
        await honest(platform, *given)

    with monkeypatch.context() as racing:
        racing.setattr(regrading, "_create", overtaken)
        assert "Regrade again" in (await owner.call("POST", REGRADE)).text
    assert (await owner.get(REGRADE))["counts"]["to_move"] == 2


@pytest.mark.parametrize(("excuse", "found"), [("no_answer", "leaves some"), ("erased", "no record")])
async def test_a_regrade_that_left_an_answer_out_is_found_by_anyone(users, monkeypatch, excuse, found):
    owner, runner = users
    await runner.run("quiz", repeats=2)
    await owner.publish(version("0123"))
    honest = RegradeCopy.answer

    async def all_but_a_private_one(copy, draw):
        answer = await honest(copy, draw)
        if draw != 1:
            return answer
        if excuse == "no_answer":
            copy._answered_at[draw] = 0
        raise Unanswerable(excuse, "None.")

    monkeypatch.setattr(RegradeCopy, "answer", all_but_a_private_one)
    await regraded(owner)
    (mismatch,) = (await replay(await export(runner, challenge="quiz"))).mismatches
    assert found in mismatch.message


async def test_a_stopped_regrade_pays_for_its_judge_calls_in_flight_and_makes_no_more(deploy):
    deployment, hold = await deploy(lab={"concurrency": 2}), asyncio.Event()
    api, asked = deployment.operator, deployment.model.asked
    await api.publish(version("01xx"))
    await api.run("quiz")
    await api.publish(
        version("0123", judge={"type": "rubric", "model": "lab:judge", "dimensions": [{"name": "ok"}]})
    )
    asked.clear()

    async def judge(*_):
        system = asked[-1][1][0]["content"]
        await hold.wait()
        return system.splitlines()[-1].replace('"level": "..."', '"level": "yes"')

    deployment.model.answer = judge
    await api.post(REGRADE, {"confirm_judge_calls": True})
    await eventually(lambda: len(asked) == 2)
    await api.post(f"{REGRADE}/stop")
    hold.set()
    (stopped,) = (each for each in await api.items("/api/episodes") if each["regraded_by"])
    await api.landed(stopped)

    assert (await api.get(f"/api/episodes/{stopped['id']}"))["judge_usage"]["output_tokens"] > 0
    assert len(asked) == 2
    assert ((await regraded(api, confirm_judge_calls=True))["counts"]["moved"], len(asked)) == (1, 4)
    for reader in (api, await deployment.user("stranger")):
        assert said(await replay(await export(reader, challenge="quiz"))) == ""


async def test_every_board_of_the_first_release_is_regraded_with_no_call_to_its_models(released):
    deployment = await released(worker=True, sandbox={})
    api = deployment.operator
    for episode in await api.items("/api/episodes", limit=1000):
        if episode["status"] in ("queued", "running"):
            await api.call("POST", f"/api/episodes/{episode['id']}/cancel", {"force": True})
    changed = 0
    for challenge in await api.items("/api/challenges"):
        path = f"/api/challenges/{challenge['slug']}/leaderboard/regrade"
        if challenge["judge_type"] != "rubric" and (await api.call("POST", path)).status == 200:

            async def done(path=path):
                return not (report := await api.get(path))["counts"]["moving"] and report

            moved = [run["verdicts"] for run in (await eventually(done))["items"] if run["verdicts"]]
            changed += sum(each["now_pass"] + each["now_fail"] for each in moved)
    regrades = [each for each in await api.items("/api/episodes", limit=1000) if each["regraded_by"]]
    assert len(regrades) > 25
    assert changed >= 2
    assert {each["provenance"]["platform_answers"] for each in regrades} == {0}
    for reader in (api, await deployment.user("stranger")):
        assert said(await replay(await export(reader))) == ""
