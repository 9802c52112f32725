"""A subset runs the cases that were asked for, stays off the boards, and tells nothing of private cases."""

import json

import pytest
from aiohttp import web

from runstone.engine.catalog import assignment
from tests.audit.exports import events_of, export, replay, said
from tests.support.deployment import USER_SCOPES, echo, program, quiz


def tagged(**fields):
    """c0 to c5 are public, c6 to c9 private."""
    challenge = quiz(public=6, private=4, **fields)
    for number, case in enumerate(challenge["cases"]):
        case["tags"] = {"parity": ("even", "odd")[number % 2], "third": str(number % 3)}
        case["tags"] |= {"MARKER": "yes"} if number > 7 else {}
    return challenge


@pytest.fixture
async def api(deployment):
    """The operator. The model gets c1 and c7 wrong."""
    deployment.model.answer = lambda _, prompt: "no" if prompt[-1] in "17" else prompt[-1]
    await deployment.operator.publish(tagged(allow_local_execution=True))
    return deployment.operator


async def numbers(api, episode):
    return [int(step["case_id"][1:]) for step in await api.steps(episode)]


async def test_a_subset_holds_the_cases_that_meet_every_condition(deployment, api):
    full, stranger = await api.run("quiz"), await deployment.user("stranger")
    board = await api.get("/api/challenges/quiz/leaderboard")
    for asked, the_owners, a_strangers in [
        ({"limit": 7}, [0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 5]),
        ({"cases": ["c4", "c2", "c4"]}, [2, 4], [2, 4]),
        ({"tags": {"parity": "odd", "third": ["0", "1"]}, "limit": 3}, [1, 3, 7], [1, 3]),
        ({"failed_in": full["id"], "repeats": 2}, [1, 7, 1, 7], [1, 1]),
    ]:
        for user, wanted in ((api, the_owners), (stranger, a_strangers)):
            episode = await user.run("quiz", **asked)
            assert (episode["evaluation_scope"], episode["status"]) == ("subset", "completed")
            assert (await numbers(api, episode), episode["counts"]["total"]) == (wanted, len(wanted))
    now = await api.get("/api/challenges/quiz/leaderboard")
    assert (now["items"], now["unranked"], now["boards"]) == (board["items"], [], board["boards"])


async def test_a_private_id_or_tag_is_refused_to_a_stranger_as_an_unknown_one_is(deployment, api):
    stranger = await deployment.user("stranger")
    await api.publish(tagged() | {"slug": "bare", "cases": tagged()["cases"][:6]})
    for asked in ({"cases": ["c7"]}, {"tags": {"MARKER": "yes"}}, {"tags": {"third": "9"}}, {"limit": 0}):
        replies = [
            await stranger.call("POST", "/api/episodes", {"challenge": slug, "model": "lab:model", **asked})
            for slug in ("quiz", "bare")
        ]
        assert (replies[0].status, replies[0].text) == (400, replies[1].text)
    assert await api.items("/api/episodes") == []


async def test_a_stranger_never_learns_which_private_cases_the_owner_chose(deployment, api):
    stranger = await deployment.user("stranger", [*USER_SCOPES, "audit"])
    episode = await api.run("quiz", tags={"parity": "odd"}, cases=["c3", "c7", "c9"])
    again = await api.wait(await api.post(f"/api/episodes/{episode['id']}/rejudge"))
    again = await api.wait(await api.post(f"/api/episodes/{again['id']}/rejudge"))
    assert await numbers(api, again) == [3, 7, 9]
    for each in (episode, again):
        assert await numbers(stranger, each) == [3]
        seen = [await stranger.events(each), await stranger.get(f"/api/episodes/{each['id']}")]
        assert not any(word in json.dumps(seen) for word in ('"c7"', '"c9"', "tallied"))
    data = await export(stranger)
    assert not any(word in data for word in (b'"c7"', b'"c9"', b'"passes"'))
    assert [line["omitted"] for line in events_of(data) if line["type"] == "created/1"] == ["private"] * 3
    for data in (await export(stranger), await export(api), await export(stranger, episode=again["id"])):
        assert said(await replay(data)) == ""


async def test_a_replay_finds_a_case_that_was_swapped_for_another(api, monkeypatch):
    chosen = assignment.tasks_at
    monkeypatch.setattr(assignment, "tasks_at", lambda *given: chosen(*given[:2], given[2]._make([[0], [0]])))
    await api.run("quiz", cases=["c1", "c7"])
    assert said(await replay(await export(api))).count("not among the cases") == 2


async def test_a_subset_resumes_on_its_own_cases_and_is_left_out_of_a_regrade(deployment, api):
    deployment.model.answer = lambda _, prompt: web.Response(status=400) if "8" in prompt else prompt[-1]
    episode = await api.run("quiz", cases=["c2", "c8"])
    assert (episode["status"], episode["score"]) == ("failed", None)
    deployment.model.answer = lambda _, prompt: prompt[-1]
    full = await api.run("quiz")
    await api.publish(tagged(judge={"type": "tokens"}) | {"cases": tagged()["cases"][::-1]})
    deployment.model.asked.clear()
    assert (await api.wait(await api.post(f"/api/episodes/{episode['id']}/resume")))["score"] == 100
    assert [messages[-1]["content"] for _, messages in deployment.model.asked] == ["Say 8"]

    await api.post("/api/challenges/quiz/leaderboard/regrade")
    regrades = [await api.wait(each) for each in await api.items("/api/episodes") if each["regraded_by"]]
    assert [each["rejudges"] for each in regrades] == [full["id"]]
    assert said(await replay(await export(api))) == ""


async def test_subsets_are_comparable_where_they_hold_the_same_cases(api):
    two, same, other = [await api.run("quiz", cases=["c0", last]) for last in ("c7", "c7", "c8")]
    for candidate, blocks in ((same, []), (other, ["cases"]), (await api.run("quiz"), ["scope"])):
        ran = await api.command("episode", "diff", two["id"], candidate["id"], "--json")
        assert [each["aspect"] for each in ran.json["differences"] if each["blocks"]] == blocks


async def test_the_command_takes_every_flag(api):
    start = ("episode", "start", "quiz", "--model", "lab:model", "--json")
    ran = await api.command(*start, "--tag", "third=1", "--tag", "third=2", "--limit", 4)
    assert await numbers(api, ran.json) == [1, 2, 4, 5]
    ran = await api.command(*start, "--failed-in", ran.json["id"], "--case", "c1", "--case", "c2")
    assert await numbers(api, ran.json) == [1]


@pytest.mark.parametrize(("scoring", "wanted"), [("case", [1]), ("task", [0, 1, 2])])
async def test_a_task_is_taken_whole_only_where_it_is_scored_whole(sandboxed, scoring, wanted):
    sandboxed.model.answer, api = lambda *_: program("print(input())"), sandboxed.operator
    await api.publish(echo(scoring, scoring=scoring))
    episode = await api.run(scoring, cases=["c1"])
    assert (await numbers(api, episode), episode["score"]) == (wanted, 100)
    assert (await api.get(f"/api/episodes/{episode['id']}/steps/0"))["program"].strip() == "print(input())"
    assert said(await replay(await export(api, episode=episode["id"]))) == ""


async def test_an_own_machine_subset_holds_public_cases_even_for_the_owner(api):
    asked = {"challenge": "quiz", "provider": "ollama", "model": "m", "tags": {"third": "1"}}
    episode = await api.post("/api/v1/runs", asked)
    for wanted in ("c1", "c4"):
        claim = await api.post(f"/api/v1/runs/{episode['id']}/claim")
        assert claim["case_ids"] == [wanted]
        answer = {"claim_id": claim["claim_id"], "answer": wanted[1]}
        await api.post(f"/api/v1/runs/{episode['id']}/answers", answer)
    assert (await api.wait(episode))["score"] == 100
    assert (await api.get("/api/challenges/quiz/leaderboard"))["boards"] == []


async def test_public_steps_numbers_do_not_tell_which_private_cases_lie_between_them(deployment):
    api, stranger = deployment.operator, await deployment.user("stranger")
    challenge = quiz(public=3, private=2)
    challenge["cases"] = [challenge["cases"][at] for at in (0, 3, 1, 4, 2)]
    await api.publish(challenge)
    for private in ("c3", "c4"):
        episode = await api.run("quiz", cases=["c0", "c1", "c2", private])
        assert [step["step"] for step in await stranger.steps(episode)] == [0, 1, 2]
    assert said(await replay(await export(api))) == ""
