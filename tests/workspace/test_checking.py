import asyncio
from pathlib import Path

import msgspec
import pytest
from structlog.testing import capture_logs

from runstone.engine.authoring.folder import read_folder
from runstone.engine.domain.challenge import Case
from runstone.sandbox.workspace.task import Artifact
from tests.authoring.folders import command
from tests.workspace.support import PASSES_ON_42, write_challenge, write_task

# As `python3 -m pytest` does, it takes a module of that name from the workdir.
TRUSTS_THE_WORKDIR = f"python3 -m pytest; {PASSES_ON_42} # the marker in the tests"
NEEDS_A_SERVICE = {
    "solve": "sleep 99 & echo $! >/app/answer",
    "test": 'grep -q sleep "/proc/$(cat /app/answer)/comm"; echo $(($? == 0)) >/logs/verifier/reward.txt',
}


@pytest.fixture
def challenge(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("RUNSTONE_HOME", str(tmp_path))
    # A server may share this process, and its log would mix with what the command prints.
    with capture_logs():
        yield lambda *arguments: asyncio.to_thread(command, monkeypatch, capsys, *arguments)


@pytest.fixture
async def deployment(deploy, monkeypatch):
    deployed = await deploy(worker=False)
    monkeypatch.setenv("RUNSTONE_URL", deployed.operator.url)
    monkeypatch.setenv("RUNSTONE_API_KEY", deployed.operator.key)
    return deployed


async def test_the_example_passes_its_solutions_and_no_cheat(challenge):
    code, report = await challenge("check", Path(__file__).parents[2] / "examples/shell-chores", "--json")
    assert (code, report["trial"]["solution_passed"], report["trial"]["empty_answer_passes"]) == (0, 3, [])
    assert [task["cheats"] for task in report["trial"]["tasks"]] == [[], [], []]


async def test_a_check_says_which_cheat_works_and_which_setting_stops_it(challenge, tmp_path):
    write_task(tmp_path / "tasks/open", test=TRUSTS_THE_WORKDIR)
    write_task(tmp_path / "tasks/served", **NEEDS_A_SERVICE)
    write_task(tmp_path / "tasks/free", test="echo 1 >/logs/verifier/reward.txt", solve=None)
    write_challenge(tmp_path, 'verifier = "task"\nkeep_services = ["served"]')
    code, printed = await challenge("check", tmp_path)
    assert code == 0, printed
    assert (
        'open: It can be cheated by a planted pytest.py or a rigged shell; verifier = "auto" or "separate"'
        in printed
    )
    assert (
        "served: It can be cheated by a background writer or a rigged shell; to stop that, take it" in printed
    )
    assert "Doing nothing passes 1 of 3 cases: free" in printed


async def test_a_cheat_is_found_where_the_tests_write_over_its_reward(challenge, tmp_path):
    by_exit_code = """python3 -m pytest; echo "{\\"passed\\": $(($? == 0))}" >/logs/verifier/reward.json"""
    write_task(tmp_path / "tasks/overwritten", test=by_exit_code, solve=None)
    _, report = await challenge("check", write_challenge(tmp_path), "--json")
    (task,) = report["trial"]["tasks"]
    assert (task["cheats"], task["nothing_passes"]) == (["planted_pytest", "rigged_shell"], False)


async def test_a_task_is_graded_separately_where_root_could_write_its_own_reward(challenge, tmp_path):
    write_task(tmp_path / "tasks/root")
    write_task(tmp_path / "tasks/unprivileged", toml='[agent]\nuser = "65534"', solve=None)
    _, report = await challenge("check", write_challenge(tmp_path), "--json")
    found = [
        (task["cheats_as_written"], task["separate"], task["cheats"]) for task in report["trial"]["tasks"]
    ]
    assert found == [(["rigged_shell"], True, []), ([], False, [])]


async def test_publishing_grades_separately_where_that_stops_a_cheat(challenge, deployment, tmp_path):
    write_task(tmp_path / "tasks/apart", test=TRUSTS_THE_WORKDIR, solve="echo 42 >answer; date >/tmp/scratch")
    write_task(tmp_path / "tasks/open", test=TRUSTS_THE_WORKDIR, toml='artifacts = ["/app"]')
    code, printed = await challenge("publish", write_challenge(tmp_path, top='visibility = "public"'))
    assert (code, "A known cheat still passes 1: open" in printed) == (0, True), printed

    stranger = await deployment.user("stranger")
    apart, still_open = msgspec.convert(await stranger.items("/api/challenges/tasks/gold-items"), list[Case])
    assert (apart.tests, still_open.tests) == (None, None)
    task = apart.workspace
    assert (task.separate, task.artifacts, task.artifacts_chosen, task.cheats) == (
        True,
        (Artifact("/app/answer"),),
        True,
        (),
    )
    assert (still_open.workspace.artifacts_chosen, still_open.workspace.cheats) == (
        False,
        ("planted_pytest",),
    )


async def test_publishing_refuses_a_failing_solution_and_names_the_cause(challenge, deployment, tmp_path):
    write_task(tmp_path / "tasks/wrong", solve="echo 41 >answer")
    write_task(tmp_path / "tasks/served", **NEEDS_A_SERVICE)
    installing = "pip install --no-index checker >/dev/null 2>&1"
    write_task(tmp_path / "tasks/offline", test=f"{installing} && {PASSES_ON_42}")
    code, printed = await challenge("publish", write_challenge(tmp_path))
    assert code == 1
    assert "wrong: its solution fails. The tests gave a reward of 0." in printed
    assert "served: its solution fails. It passes if its processes live on" in printed
    assert (
        'the tests need a network, for `pip install`, and there is none. Set network = "grading"' in printed
    )
    assert await deployment.operator.items("/api/challenges") == []


async def test_publishing_tasks_needs_the_scope_to_build_images(deployment, tmp_path):
    write_task(tmp_path / "tasks/one")
    body = msgspec.to_builtins(read_folder(write_challenge(tmp_path)))
    refused = await (await deployment.user("plain")).call("POST", "/api/challenges", body)
    assert (refused.status, "build:images" in refused.text) == (403, True)
    builder = await deployment.user("builder", ["write:challenges", "build:images"])
    unsettled = body | {"blueprint": body["blueprint"] | {"verifier": "separate"}}
    assert "no files are known to reach it" in (await builder.call("POST", "/api/challenges", unsettled)).text
    assert (await builder.call("POST", "/api/challenges", body)).status == 201
