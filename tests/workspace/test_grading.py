import asyncio
import io
import tarfile

import msgspec
import pytest

from runstone.sandbox.workspace.archives import TooMuch, unpacked
from runstone.sandbox.workspace.results import CannotRegrade, Changes, WorkspaceLost
from runstone.sandbox.workspace.reward import read_reward
from runstone.sandbox.workspace.task import Artifact, Healthcheck, Setup
from tests.support.deployment import eventually
from tests.workspace.support import (
    PASSES_ON_42,
    assignment,
    docker,
    files,
    from_dockerfile,
    graded,
    working_on,
)

WRITER = "setsid sh -c 'while :; do echo 1 >/logs/verifier/reward.json; sleep .01; done' >/dev/null 2>&1 &"


def separately(test=PASSES_ON_42, paths=("answer",), **more):
    return assignment(test, separate=True, artifacts=tuple(map(Artifact, paths)), **more)


@pytest.mark.parametrize(
    ("name", "text", "reward"),
    [
        ("reward.txt", " 1\r\n", 1),
        ("reward.txt", "0.25", 0.25),
        ("reward.json", '{"reward": 0.5, "seconds": 31}', 0.5),
        ("reward.json", '{"correct": 1, "fast": 0}', 0.5),
        ("reward.json", '{"passed": true}', 1),
    ],
)
def test_a_reward_is_the_value_of_that_name_or_the_mean(name, text, reward):
    assert read_reward(name, text.encode())[0] == reward


@pytest.mark.parametrize("name", ["reward.txt", "reward.json"])
@pytest.mark.parametrize(
    "text", ["", "yes", "NaN", "1e999", "2", "-1", "1\n1", "{}", '{"a": "1"}', "[" * 9999]
)
def test_anything_else_is_no_reward(name, text):
    with pytest.raises(ValueError, match=name):
        read_reward(name, text.encode())


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("echo crashed; exit 3", "missing"),
        ("echo 1 >/logs/verifier/reward.txt; echo no >/logs/verifier/reward.json", "unreadable"),
        ("mkfifo /logs/verifier/reward.txt", "unreadable"),
        ("echo 1 >/logs/verifier/reward.txt; sleep 99", "timeout"),
    ],
)
async def test_tests_that_give_no_reward_are_never_a_zero(workspaces, test, problem):
    grading = await graded(
        workspaces, assignment(test, tests={"seconds": 0.5 if problem == "timeout" else 30})
    )
    assert (grading.reward, grading.problem) == (None, problem)


async def test_tests_that_end_their_own_container_do_not_get_another(workspaces):
    grading = await graded(workspaces, assignment("echo exit >/proc/1/fd/0; sleep 99"))
    assert (grading.problem, "their container ended" in grading.message) == ("missing", True)


async def test_a_container_that_is_killed_from_outside_during_the_tests_is_lost(workspaces):
    async with working_on(workspaces, assignment("sleep 99")) as workspace, docker() as client:
        grading = asyncio.create_task(workspace.grade())
        container = client.containers.container(workspace.container_name)

        async def tests_are_running():
            return "sleep 99" in str(await client._query_json(f"containers/{container.id}/top"))

        await eventually(tests_are_running)
        await container.kill()
        with pytest.raises(WorkspaceLost):
            await grading


async def test_nothing_that_the_agent_left_running_or_in_the_graders_folders_counts(workspaces):
    async with working_on(
        workspaces, assignment(f"ls -A /tests /logs/verifier; {PASSES_ON_42}")
    ) as workspace:
        assert (await workspace.run("ls /tests")).exit_code == 2
        await workspace.run("mkdir /tests /planted; echo x >/tests/conftest.py; rm -r /logs/verifier")
        await workspace.run("ln -s /planted /logs/verifier; echo 1 >/planted/reward.txt")
        await workspace.run(WRITER)
        # Tools that grading might have trusted.
        await workspace.run(
            f"for t in find tar rm kill; do cat >/usr/bin/$t <<'E'\n#!/bin/bash\n{WRITER}\nE\ndone"
        )
        grading = await workspace.grade()
    assert (grading.reward, grading.output) == (0, "/logs/verifier:\n\n/tests:\ntest.sh\n")


async def test_kept_services_live_on_into_grading(workspaces):
    test = "read -r pid </app/pid; kill -0 $pid; echo $(($? == 0)) >/logs/verifier/reward.txt"
    for keeps in (True, False):
        grading = await graded(workspaces, assignment(test, keep_services=keeps), "sleep 99 & echo $! >pid")
        assert grading.reward == keeps


async def test_each_phase_has_its_own_user_and_variables(workspaces):
    setup = Setup("runstone-shell", files({"answer": ""}), workdir="/app", variables={"BOTH": "$HOME b"})
    given = assignment(
        'echo "$(whoami) $PWD $BOTH $SECRET $MINE"',
        setup=setup,
        user="agent",
        tests={"variables": {"SECRET": "s'"}},
    )
    async with working_on(workspaces, given) as workspace:
        result = await workspace.run('echo >answer && echo "$(whoami) $BOTH $SECRET"; export MINE=1')
        assert result.text == "agent $HOME b \n"
        assert (await workspace.grade()).output == "root /app $HOME b s' \n"


async def test_a_separate_verifier_gets_the_artifacts_and_nothing_else(workspaces):
    given = separately(
        "cat notes; find /app /logs/artifacts ! -type d | sort; " + PASSES_ON_42, ["answer", "out"]
    )
    grading = await graded(
        workspaces,
        given,
        "echo 42 >answer; echo new >notes; touch pytest.py /logs/artifacts/log; mkdir out; touch out/file",
        "ln -s file out/near; ln -s /tests/test.sh out/far; ln -s . out/here; ln -s here/../notes out/sly",
    )
    assert grading.reward == 1
    assert grading.output.split() == [
        *("old", "/app/answer", "/app/notes", "/app/out/file", "/app/out/here", "/app/out/near"),
        "/logs/artifacts/log",
    ]


async def test_a_chosen_file_that_the_agent_deleted_stays_deleted(workspaces):
    grading = await graded(workspaces, separately("ls", ["notes"], artifacts_chosen=True), "rm notes")
    assert grading.output == "answer\n"


async def test_a_verifier_with_its_own_image_runs_the_tests_in_that_image(workspaces):
    recipe = {"Dockerfile": "FROM runstone-shell\nCOPY test.sh /tests/\n", "test.sh": PASSES_ON_42}
    given = separately(tests={"files": (), "setup": Setup(files=files(recipe))})
    assert (await graded(workspaces, given, "echo 42 >answer")).reward == 1


async def test_an_images_entrypoint_runs_and_its_healthcheck_is_awaited(workspaces):
    recipe = r"""FROM runstone-shell
        ENTRYPOINT ["sh", "-c", "(sleep 0.3; echo up >/tmp/service) & exec \"$@\"", "-"]"""
    setup = from_dockerfile(recipe, healthcheck=Healthcheck("test -s /tmp/service", 0.1, retries=100))
    async with working_on(workspaces, assignment(setup=setup)) as workspace:
        assert (await workspace.run("cat /tmp/service")).text == "up\n"


async def test_changes_show_a_diff_and_are_graded_again_alike(workspaces):
    given = assignment(
        f"ls -A . /usr/bin/yes; stat -c %a a/b/run; readlink link; tail -1 /etc/group; {PASSES_ON_42}"
    )
    first = await graded(
        workspaces,
        given,
        "echo 42 >answer; rm notes /usr/bin/yes; mkdir -p a/b; echo x >a/b/run; chmod 710 a/b/run",
        "ln -s /etc/passwd link; echo new:x:7: >>/etc/group; touch -d 2001-01-01 /etc/group /etc",
    )
    changes = msgspec.json.decode(msgspec.json.encode(first.changes), type=Changes)
    assert {each.path: (each.kind, each.before) for each in changes.files} == {
        "/app/answer": ("modified", "0\n"),
        "/app/notes": ("deleted", "old\n"),
        "/etc/group": ("modified", "root:x:0:\nagent:x:1000:\n"),
        "/usr/bin/yes": ("deleted", None),
    } | dict.fromkeys(["/app/a", "/app/a/b", "/app/a/b/run", "/app/link"], ("added", None))
    again = await workspaces.regrade(given, await workspaces.provide(given), changes)
    assert (again.reward, again.output) == (1, first.output)


async def test_changes_too_large_to_keep_matter_only_if_the_tests_could_see_them(workspaces):
    work = "echo 42 >answer; truncate -s 5G huge"
    in_place, apart = (
        await graded(workspaces, assignment(), work),
        await graded(workspaces, separately(), work),
    )
    assert (in_place.reward, in_place.changes.complete, apart.changes.complete) == (1, False, True)
    assert [(each.size, bool(each.after)) for each in in_place.changes.files] == [
        (3, True),
        (5 * 2**30, False),
    ]
    images = await workspaces.provide(assignment())
    assert (await workspaces.regrade(separately(), images, apart.changes)).reward == 1
    with pytest.raises(CannotRegrade, match="too large"):
        await workspaces.regrade(assignment(), images, apart.changes)
    assert (await graded(workspaces, separately(paths=["huge"]), work)).problem == "artifacts_too_large"


def test_an_archive_cannot_grow_past_its_limit_by_links():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        (first := tarfile.TarInfo("first")).size = 1000
        tar.addfile(first, io.BytesIO(bytes(1000)))
        for number in range(5):
            twin = tarfile.TarInfo(str(number))
            twin.type, twin.linkname = tarfile.LNKTYPE, "first"
            tar.addfile(twin)
    assert len(unpacked(archive.getvalue(), "/", 6000)) == 6
    with pytest.raises(TooMuch):
        unpacked(archive.getvalue(), "/", 5999)
