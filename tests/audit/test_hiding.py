"""An export hides what is outside its subject, and cannot hide what is inside."""

import json
from base64 import b64decode
from types import SimpleNamespace

import asyncpg
import pytest

from runstone.engine.proof.statements import NotProved
from tests.audit.exports import doctored, events_of, export, lines_of, replay, said, verify
from tests.released.stored import EPISODES, KEY, as_user
from tests.support.deployment import open_deployment, quiz

ELSEWHERE, RIVAL = "zq7elsewhere", "zq7rival"


@pytest.fixture(scope="module")
async def world(databases, tmp_path_factory):
    """All of another challenge is named ELSEWHERE, and all of another run on `quiz` RIVAL."""
    async with databases.fresh() as url, open_deployment(tmp_path_factory.mktemp("home"), url) as deployment:
        operator, runner = deployment.operator, await deployment.user("runner")
        outsider, rival = await deployment.user(ELSEWHERE), await deployment.user(RIVAL)

        async def run_and_erase(api, slug, name):
            episode = await api.run(slug, f"lab:{name}", skill={"name": name, "instructions": name})
            answers = await operator.events(episode, type="model_responded")
            answer = next(each for each in answers if not each["data"]["private"])
            await operator.post("/api/audit/erasures", {"position": answer["position"], "reason": name})
            return episode["id"]

        await operator.publish(quiz(title=RIVAL))
        await outsider.publish(quiz(ELSEWHERE))
        await runner.post("/api/skills", {"name": "mine", "instructions": ELSEWHERE})
        elsewhere = await run_and_erase(outsider, ELSEWHERE, ELSEWHERE)
        rivals = await run_and_erase(rival, "quiz", RIVAL)
        await operator.publish(quiz(public=3))
        mine = await run_and_erase(runner, "quiz", "mine")
        await operator.post(f"/api/episodes/{mine}/disqualify", {"reason": "It was shown the cases."})
        rejudged = await runner.wait(await runner.post(f"/api/episodes/{mine}/rejudge"))
        await outsider.post("/api/challenges/submissions", {"url": "https://example.org", "title": ELSEWHERE})
        await operator.publish(quiz(public=4, title=RIVAL))
        ids = {"elsewhere": elsewhere, "rivals": rivals, "mine": mine, "rejudged": rejudged["id"]}
        yield SimpleNamespace(deployment=deployment, operator=operator, runner=runner, **ids)


def holds(data, *texts):
    return [text for text in texts if text.encode() in data]


def hidden_in(data):
    return [line for line in map(json.loads, lines_of(data)) if "hidden" in line]


async def test_an_episodes_export_and_receipt_name_no_other_run_challenge_or_skill(world):
    others = [ELSEWHERE, RIVAL, world.elsewhere, world.rivals, world.rejudged]
    assert holds(await export(world.runner), *others) == others

    for api in (world.runner, world.operator):
        data = await export(api, episode=world.mine)
        receipt = await api.call("GET", f"/api/episodes/{world.mine}/receipt")
        assert (receipt.status, holds(data + receipt.text.encode(), *others, '"board"')) == (200, [])
        report = await replay(data)
        assert (said(report), report.boards, report.not_recomputed["erased"]) == ("", [], 1)
        assert report.counts["verdicts"] >= 2


async def test_a_rejudgings_export_holds_no_event_of_its_original(world):
    data = await export(world.operator, episode=world.rejudged)

    assert world.mine not in {line["stream"] for line in events_of(data)}
    assert said(await replay(data)) == ""


async def test_a_challenges_export_holds_all_its_runs_and_nothing_of_the_rest(world):
    for api in (world.runner, world.operator):
        data = await export(api, challenge="quiz")
        assert holds(data, ELSEWHERE, world.elsewhere, "submitted") == []
        report = await replay(data)
        assert (said(report), report.counts["published_episodes"], len(report.boards)) == ("", 3, 2)
        assert (report.verified.withheld.hidden_events, report.verified.unmarked) == (len(hidden_in(data)), 0)


async def test_hidden_events_cannot_be_strung_together_by_their_covers(world):
    hidden = hidden_in(await export(world.runner, episode=world.mine))

    assert {tuple(line) for line in hidden} == {("hidden", "cover")}
    covers = [b64decode(line["cover"]) for line in hidden]
    halves = [half for cover in covers for half in (cover[1:33], cover[33:])]
    assert len(set(halves)) == len(halves) > 60
    assert {len(cover) for cover in covers} == {65}


@pytest.mark.parametrize(
    ("subject", "is_hidden", "refusal"),
    [
        ("challenge", lambda world, line: line.stream == world.rivals, "begins an episode of this challenge"),
        ("challenge", lambda _, line: line.type.startswith("disqualified"), "it is the next event of ep_"),
        ("challenge", lambda _, line: line.type.startswith("challenge_pub"), "it is the next event of ch_"),
        ("challenge", lambda *_: True, "does not hold its own subject"),
        ("challenge", lambda _, line: line.stream == "log", "no erasure on record"),
        ("episode", lambda _, line: line.type.startswith("disqualified"), "it is the next event of ep_"),
        ("episode", lambda _, line: line.type.startswith("created"), "an earlier event of its stream"),
        ("episode", lambda world, line: line.stream == world.mine, "does not hold its own subject"),
        ("log", lambda world, line: line.stream == world.elsewhere, "must hold every event"),
    ],
)
async def test_not_even_the_signer_can_hide_part_of_the_subject(world, subject, is_hidden, refusal):
    subjects = {"challenge": {"challenge": "quiz"}, "episode": {"episode": world.mine}, "log": {}}
    data = await export(world.operator, **subjects[subject])

    thinned = await doctored(world.deployment, data, hide=lambda line: is_hidden(world, line))

    with pytest.raises(NotProved, match=refusal):
        verify(thinned, None)


async def test_a_hidden_event_cannot_be_passed_off_as_one_from_before_marks(world):
    data = await export(world.operator, challenge="quiz")

    backdated = await doctored(world.deployment, data.replace(b'"marked_from":0', b'"marked_from":9999', 1))

    with pytest.raises(NotProved, match="Event 0 is bad"):
        verify(backdated, None)


async def test_events_from_before_marks_are_hidden_too_and_counted_where_they_could_matter(
    released, tmp_path
):
    deployment = await released()
    api, size = as_user(deployment, "stranger"), await deployment.platform.log.size()
    await api.publish(quiz("new"))
    old, new = await export(api, challenge="other"), await export(api, challenge="new")

    assert holds(old + new, "essays", '"owner":"runner"', "lab:sloppy", EPISODES["careful"]) == []
    began = events_of(old)[0]["position"]
    unmarked = sum(began < line["hidden"] < size for line in hidden_in(old))
    assert (verify(old, KEY).unmarked, verify(new, KEY).unmarked, len(hidden_in(new))) == (unmarked, 0, size)
    (tmp_path / "old").write_bytes(old)
    ran = await api.command("audit", "replay", tmp_path / "old")
    assert f"Warning: {unmarked} of them were stored before the log had marks" in ran.stdout


async def test_a_server_of_the_release_before_marks_cannot_read_the_tree_and_so_signs_nothing(pool):
    with pytest.raises(asyncpg.UndefinedColumnError):
        await pool.fetch("SELECT start, width, hash FROM subtrees")
