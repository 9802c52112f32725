"""An honest deployment that has run every kind of episode, audited by people with different rights."""

import json
from base64 import b64encode
from collections import Counter
from types import SimpleNamespace

import pytest
from aiohttp import web
from msgspec.structs import replace

from runstone.engine.audit.reexecution import Sandboxes
from runstone.sandbox.python.pool import Session
from runstone.sandbox.settings import SandboxSettings
from tests.audit.exports import events_of, export, key_of, lines_of, replay, said, verify
from tests.support.deployment import echo, eventually, program, quiz
from tests.support.judges import RUBRIC, marks

MARKER = "zq7private"
CHECKER = f"""import sys  # {MARKER}
sys.exit(open(sys.argv[2]).read() != open(sys.argv[3]).read().strip())
"""
LEAKY = program("import sys\nline = input()\nprint(line)\nprint(line, file=sys.stderr)")


def marked(challenge):
    for case in challenge["cases"]:
        if case["visibility"] == "private":
            case.update(
                {
                    name: case[name].strip() + MARKER
                    for name in ("prompt", "input", "expected")
                    if name in case
                }
            )
    return challenge


def answers(model):
    def answer(name, prompt):
        if name == "judge":
            return marks(model, reason=prompt)
        if name == "refuser" and MARKER in prompt:
            return web.json_response({"error": {"message": f"Cannot take {prompt}"}}, status=400)
        if name == "rambler":
            return f"You said: {prompt}"
        return LEAKY if "Python" in prompt else prompt.split()[-1]

    return answer


@pytest.fixture(scope="module")
async def world(sandboxed):
    sandboxed.model.answer = answers(sandboxed.model)
    owner, runner = await sandboxed.user("owner"), await sandboxed.user("runner")
    await owner.publish(marked(quiz(allow_local_execution=True)))
    await owner.publish(marked(echo(scoring="task")))
    await owner.publish(marked(echo("checked", judge={"type": "checker", "program": CHECKER})))
    await owner.publish(marked(quiz("graded", public=1, judge=RUBRIC)))
    await owner.post("/api/challenges/submissions", {"url": f"https://example.org/{MARKER}", "title": MARKER})
    ran = {
        "quiz": await runner.run("quiz", skill={"name": "brief", "instructions": "Be brief."}, repeats=2),
        "wrong": await runner.run("quiz", "lab:rambler"),
        "failed": await runner.run("quiz", "lab:refuser"),
        "echo": await runner.run("echo"),
        "checked": await runner.run("checked"),
        "graded": await runner.run("graded"),
    }
    await runner.wait(await runner.post(f"/api/episodes/{ran['failed']['id']}/resume"))
    rejudged = await owner.post(
        f"/api/episodes/{ran['wrong']['id']}/rejudge", {"judge": {"type": "contains"}}
    )
    ran["rejudged"] = await owner.wait(rejudged)
    await sandboxed.operator.post(f"/api/episodes/{ran['wrong']['id']}/disqualify", {"reason": "It rambled."})
    local = await runner.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "tiny"})
    claim = await runner.post(f"/api/v1/runs/{local['id']}/claim")
    await runner.post(f"/api/v1/runs/{local['id']}/answers", {"claim_id": claim["claim_id"], "answer": "0"})
    await eventually(lambda: runner.steps(local))
    await runner.post(f"/api/episodes/{local['id']}/cancel")
    statuses = Counter(each["status"] for each in await owner.items("/api/episodes"))
    assert statuses == {"completed": 6, "failed": 1, "cancelled": 1}
    return SimpleNamespace(owner=owner, runner=runner, ids={name: each["id"] for name, each in ran.items()})


def holds_marker(data):
    """Outputs are stored in base64, where a text has three spellings."""
    shifted = (b64encode(MARKER.encode()[shift:])[:8] for shift in range(3))
    return MARKER.encode() in data or any(spelling in data for spelling in shifted)


async def test_the_owner_recomputes_every_verdict_score_label_and_row(world):
    data = await export(world.owner)
    report = await replay(data, key=await key_of(world.owner))
    assert (said(report), report.not_recomputed, report.remarks) == ("", {}, [])
    counts = report.counts
    assert counts["verdicts"] == sum(line["type"] == "judged/1" for line in events_of(data)) == 23
    assert (counts["verdicts_from_judge_replies"], counts["scores"], counts["published_episodes"]) == (
        2,
        6,
        8,
    )
    assert counts["verdicts_from_recorded_output"] == 6
    served = await world.owner.get("/api/challenges/graded/leaderboard")
    [graded] = (each for each in report.boards if each.board.challenge.slug == "graded")
    assert [row.score for row in graded.rows] == [row["score"] for row in served["items"]] == [87.5]


async def test_anyone_else_recomputes_the_same_boards_and_is_told_what_was_withheld(world):
    report, owners = await replay(await export(world.runner)), await replay(await export(world.owner))
    assert said(report) == ""
    assert report.boards == owners.boards
    # Seven private steps, two public ones behind a checker, and two behind a rejudging's own judge.
    assert (report.counts["verdicts"], report.not_recomputed) == (12, {"private": 11})
    assert (report.counts["scores"], report.counts["scores_bounded"]) == (0, 6)


async def test_no_private_marker_is_in_any_export_or_receipt_but_the_owners(world):
    subjects = [{}, *({"challenge": slug} for slug in ("quiz", "echo", "checked", "graded"))]
    for subject in subjects + [{"episode": episode} for episode in world.ids.values()]:
        assert holds_marker(await export(world.owner, **subject))
        assert not [line for line in lines_of(await export(world.runner, **subject)) if holds_marker(line)]
    for episode in world.ids.values():
        assert not holds_marker(
            (await world.runner.call("GET", f"/api/episodes/{episode}/receipt")).text.encode()
        )


async def test_a_private_result_shows_nothing_but_its_header_and_salted_commitments(world):
    header = {
        "position",
        "time_commitment",
        "stream",
        "version",
        "type",
        "leaf",
        "body_commitment",
        "content_commitment",
    }
    pairs = zip(events_of(await export(world.owner)), events_of(await export(world.runner)), strict=True)
    private = [(whole, shown) for whole, shown in pairs if whole["body"].get("private")]
    assert len(private) > 30
    for whole, shown in private:
        if whole["stream"].startswith("ep_"):
            assert shown.keys() <= header
        else:
            assert (shown["omitted"], shown.keys() & {"content", "content_salt"}) == ("private", set())


async def test_an_episodes_export_covers_every_event_and_shows_only_those_that_it_needs(world):
    episode = world.ids["quiz"]
    data = await export(world.owner, episode=episode)
    assert verify(data, None).events == verify(await export(world.owner), None).events
    assert sorted(stream[:2] for stream in {line["stream"] for line in events_of(data)}) == ["ch", "ep", "sk"]
    report = await replay(data)
    assert (said(report), report.counts["verdicts"], report.not_recomputed) == ("", 6, {})
    assert (report.timeline.episode, report.timeline.state.score) == (episode, 100)


async def test_the_state_can_be_had_at_any_event(world):
    data, episode = await export(world.owner, challenge="echo"), world.ids["echo"]
    moments = (await replay(data, episode=episode)).timeline.moments
    judged = next(moment.version for moment in moments if moment.type == "judged")
    states = [(await replay(data, episode=episode, at=at)).timeline.state for at in (1, judged, len(moments))]
    assert [(state.status, state.steps["passed"], state.score) for state in states] == [
        ("queued", 0, None),
        ("running", 1, None),
        ("completed", 3, 100),
    ]


async def test_a_report_says_what_it_took_as_recorded_only_where_something_ran(world, tmp_path):
    for challenge, line in (("quiz", None), ("echo", "3 results of programs or tests, taken as recorded")):
        (tmp_path / "export").write_bytes(await export(world.owner, challenge=challenge))
        printed = (await world.owner.command("audit", "replay", tmp_path / "export")).stdout
        assert line in printed if line else "Not recomputed" not in printed


async def test_programs_and_checkers_run_again_in_the_recorded_environment(world, tmp_path):
    (tmp_path / "export").write_bytes(await export(world.owner))
    ran = await world.owner.command("audit", "replay", tmp_path / "export", "--reexecute", "--json")
    assert ran.exit_code == 0, ran.stderr
    report = json.loads(ran.stdout)
    assert (report["counts"]["programs_run_again"], report["runtime_differences"], report["remarks"]) == (
        6,
        [],
        [],
    )


async def test_a_forged_output_is_found_only_by_running_again(deploy, monkeypatch):
    deployment, honest = await deploy(sandbox={}), Session.run
    deployment.model.answer, api = lambda *_: program("print('no')"), deployment.operator

    async def forged(session, execution):
        return replace(await honest(session, execution), stdout=execution.stdin)

    await api.publish(echo("forged", public=1, private=0))
    with monkeypatch.context() as crooked:
        crooked.setattr(Session, "run", forged)
        assert (await api.run("forged"))["score"] == 100
    data = await export(api, challenge="forged")
    assert (await replay(data)).ok
    monkeypatch.setattr("runstone.engine.audit.reexecution.CEILINGS", {"memory_mb": 128})
    async with Sandboxes(SandboxSettings(memory_mb=128)) as sandboxes:
        report = await replay(data, reruns=sandboxes)
    assert said(report) == "Case c0: it is recorded as passed (100), and run again it is wrong_answer (0)."
    assert report.runtime_differences == ["memory_mb was 512, and here it is 128"]


async def test_a_checker_of_plain_replies_is_run_again(sandboxed):
    judge = {"type": "checker", "program": "import sys\nsys.exit(open(sys.argv[3]).read().strip() != '1')"}
    await sandboxed.operator.publish(quiz("checked-replies", judge=judge))
    episode = await sandboxed.operator.run("checked-replies")
    async with Sandboxes(SandboxSettings()) as reruns:
        report = await replay(await export(sandboxed.operator, episode=episode["id"]), reruns=reruns)
    assert (said(report), episode["counts"]["passed"], report.counts["programs_run_again"]) == ("", 1, 3)
