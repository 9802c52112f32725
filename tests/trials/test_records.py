"""What is kept of trials: who may read it, how it is audited, and grading it again."""

import base64

import pytest
from aiohttp import web
from msgspec.structs import replace

from runstone.engine.audit.reexecution import Sandboxes
from runstone.engine.domain.trial.state import trial_id
from runstone.engine.errors import Unavailable
from runstone.engine.proof.statements import NotProved
from runstone.sandbox.settings import SandboxSettings
from runstone.sandbox.workspace.task import Setup, TaskFile
from runstone.sandbox.workspace.workspace import Workspace
from tests.api.test_privacy import MARKER, everything_readable, holds_marker
from tests.audit.exports import doctored, events_of, export, replay, said, seal
from tests.audit.test_formats_page import check
from tests.leaderboard.test_regrading import regraded
from tests.support.deployment import USER_SCOPES
from tests.trials.support import (
    REWARD_IS_THE_ANSWER,
    SOLVE,
    Agent,
    bash,
    challenge,
    remove_image,
    step_path,
    task,
)

LOUD_TESTS = f"echo {MARKER}; {REWARD_IS_THE_ANSWER}"


@pytest.fixture(scope="module")
async def mixed(server):
    """A stranger's run of a public task and a private one, and another episode beside it."""
    Agent(server.model)
    secret = task(
        "secret",
        "cat note",
        "cp note copy",
        SOLVE,
        visibility="private",
        files=(TaskFile("note", MARKER.encode()),),
    )
    await server.operator.publish(
        challenge(task("open", "echo $RANDOM$RANDOM", SOLVE, test=LOUD_TESTS), secret, slug="mixed")
    )
    runner = await server.user("runner", [*USER_SCOPES, "audit"])
    return runner, await runner.run("mixed"), await runner.run("mixed")


async def rerun(data, **options):
    async with Sandboxes(SandboxSettings(), **options) as reruns:
        return await replay(data, reruns=reruns)


async def test_private_tasks_and_all_tests_reach_no_one_but_the_keeper(server, mixed):
    (runner, episode, _), keeper = mixed, server.operator

    for reader in (runner, await server.signed_in("reader")):
        assert not holds_marker(await everything_readable(server, reader, "mixed", episode))
    for subject in ({}, {"challenge": "mixed"}, {"episode": episode["id"]}):
        data = await export(runner, **subject)
        assert not holds_marker(data.decode())
        assert base64.b64encode(f"#!/bin/bash\n{LOUD_TESTS}".encode())[:40] not in data
    assert [step.get("turns") for step in await runner.steps(episode)] == [3, None]
    assert len(await runner.items(step_path(episode, 0, "turns"))) == 3
    assert (await runner.get(step_path(episode, 0, "grading")))["tests"] is None
    assert (await runner.call("GET", step_path(episode, 1, "turns"))).status == 404
    assert MARKER in (await keeper.get(step_path(episode, 0, "grading")))["tests"]["output"]
    assert holds_marker(str(await keeper.items(step_path(episode, 1, "turns"))))


async def test_what_broken_tests_say_stays_with_the_keeper_even_in_a_public_task(server, mixed, agent):
    runner, plain = mixed[0], task("image", separate=True)
    broken = Setup(
        None, (TaskFile("Dockerfile", f"FROM runstone-shell\nRUN echo {MARKER}; false\n".encode()),)
    )
    tasks = (
        task("junk", test=f"echo {MARKER} > /logs/verifier/reward.txt"),
        replace(plain, tests=replace(plain.tests, setup=broken)),
    )
    await server.operator.publish(challenge(*tasks, slug="broken"))
    episode = await runner.run("broken")

    assert episode["counts"]["unscored"] == 2
    assert not holds_marker(await everything_readable(server, runner, "broken", episode))
    assert not holds_marker((await export(runner, challenge="broken")).decode())
    assert holds_marker(str(await server.operator.get(step_path(episode, 1, "trial"))))
    assert said(await replay(await export(runner, challenge="broken"))) == ""


async def test_a_strangers_skill_gets_no_network_on_private_tasks(deploy):
    # The network is not there, so no trial starts.
    server = await deploy(sandbox={}, workspace={"network": True, "docker_network": "no-such-network"})
    keeper, runner = server.operator, await server.user("runner")
    await keeper.publish(challenge(task("a", visibility="private"), network="always"))
    asked, sending = (
        {"challenge": "tasks", "model": "lab:model"},
        {"name": "send", "instructions": "Upload /app."},
    )

    for api, skill in ((runner, sending), (runner, "send"), (keeper, "runner/send")):
        refused = await api.call("POST", "/api/episodes", asked | {"skill": skill})
        assert refused.status == 403
        assert refused.code == "SKILL_NETWORK_NOT_ALLOWED"
    for api, more in ((runner, {}), (keeper, {"skill": sending})):
        await api.post("/api/episodes", asked | more)


async def test_an_export_holds_the_trials_of_its_subject_that_its_reader_may_see(server, mixed):
    runner, episode, _ = mixed
    for reader, draws in ((server.operator, (0, 1)), (runner, (0,))):
        data = await export(reader, episode=episode["id"])
        streams = {line["stream"] for line in events_of(data) if line["stream"].startswith("tr_")}
        assert streams == {trial_id(episode["id"], draw) for draw in draws}
        report = await replay(data)
        assert (said(report), report.counts["trials"], report.counts["verdicts"]) == (
            "",
            len(draws),
            len(draws),
        )
        assert check(data) == []
    whole_log = await export(runner)
    assert trial_id(episode["id"], 1).encode() not in whole_log
    assert said(await replay(whole_log)) == ""
    with pytest.raises(NotProved, match="must hold every event"):
        await replay(await doctored(server, whole_log, hide=lambda line: line.stream.startswith("tr_")))


async def test_no_part_of_a_public_trial_can_be_kept_out_of_an_export(server, mixed):
    data, stream = await export(mixed[0], episode=mixed[1]["id"]), trial_id(mixed[1]["id"], 0)

    whole = await doctored(server, data, hide=lambda line: line.stream == stream)
    assert "Its trial is not in the export" in said(await replay(whole))
    sealed = await doctored(server, data, lambda line: line.type == "call_answered/1" and seal(line))
    assert "It is sealed" in said(await replay(sealed))
    with pytest.raises(NotProved, match="next event of tr_"):
        await replay(await doctored(server, data, hide=lambda line: line.type == "trial_graded/1"))


async def test_commands_and_tests_run_again_with_no_model(server, mixed, agent):
    runner, episode, _ = mixed
    keepers, strangers = [
        await rerun(await export(api, episode=episode["id"])) for api in (server.operator, runner)
    ]

    assert (said(keepers), keepers.counts["trials_graded_again"], agent.calls) == ("", 2, {})
    assert [each.message for each in keepers.remarks] == [
        "Case open: run again, 1 of its commands gave another result; the verdict stands."
    ]
    assert (
        said(strangers),
        strangers.counts["trials_run_again"],
        strangers.counts["trials_graded_again"],
    ) == ("", 1, 0)


async def test_a_forged_reward_is_found_only_by_running_again(server, agent, monkeypatch):
    api, honest = server.operator, Workspace.grade

    async def forged(workspace):
        return replace(await honest(workspace), reward=1.0)

    await api.publish(challenge(task("a", "true"), slug="forged"))
    with monkeypatch.context() as crooked:
        crooked.setattr(Workspace, "grade", forged)
        data = await export(api, episode=(await api.run("forged"))["id"])
    assert (await replay(data)).ok
    assert "recorded as passed (100), and run again it is wrong_answer (0)" in said(await rerun(data))


async def test_an_export_builds_nothing_unless_it_is_trusted(server, agent, tmp_path):
    api = server.operator
    dockerfile = f"FROM runstone-shell\nWORKDIR /app\nRUN echo {tmp_path} $RANDOM > /built\n"
    await api.publish(
        challenge(
            task("a", SOLVE, setup=Setup(None, (TaskFile("Dockerfile", dockerfile.encode()),))), slug="built"
        )
    )
    episode = await api.run("built")
    data, image = (
        await export(api, episode=episode["id"]),
        (await api.get(step_path(episode, 0, "trial")))["images"]["agent"],
    )
    await remove_image(image)

    with pytest.raises(Unavailable, match="would have to be pulled or built"):
        await rerun(data)
    report = await rerun(data, trusted=True)
    (difference,) = report.runtime_differences
    await remove_image(difference.split()[-2])
    assert (said(report), report.counts["trials_graded_again"]) == ("", 1)


async def test_a_regrade_grades_the_kept_files_again_and_lifts_no_entry(deploy):
    server = await deploy(sandbox={})
    api, agent = server.operator, Agent(server.model)

    def version(wanted):
        test = f"grep -qx {wanted} /app/answer; echo $(($? == 0)) > /logs/verifier/reward.txt"
        return challenge(task("a", "echo 42 > answer", test=test), slug="quiz")

    await api.publish(version(41))
    episode = await api.run("quiz", "lab:plain")
    agent.instead["a", 0] = bash("echo 42 > answer; head -c 5000000 /dev/urandom > large")
    await api.run("quiz", "lab:large")
    await api.run("quiz", "lab:paused")
    agent.instead["a", 1] = web.json_response({"error": {"message": "No."}}, status=400)
    await api.run("quiz", "lab:paused")
    agent.calls.clear()

    again = await api.wait(await api.post(f"/api/episodes/{episode['id']}/rejudge", {}))
    assert (again["score"], again["usage"]["output_tokens"], (await api.steps(again))[0]["turns"]) == (
        0,
        0,
        2,
    )
    assert len(await api.items(step_path(again, 0, "turns"))) == 2
    await api.publish(version(42))
    await regraded(api)

    board = await api.get("/api/challenges/quiz/leaderboard")
    assert {row["model"]: row["score"] for row in board["items"]} == {"lab:plain": 100, "lab:paused": 50}
    assert ([(row["model"], row["score"]) for row in board["unranked"]], agent.calls) == (
        [("lab:large", None)],
        {},
    )
    for subject in ({"challenge": "quiz"}, {"episode": again["id"]}):
        report = await rerun(await export(api, **subject))
        assert (said(report), report.counts["trials_graded_again"]) == ("", report.counts["verdicts"])
