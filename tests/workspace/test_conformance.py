"""What every workspace's shell must do, whoever it runs as and however little its image holds."""

import shutil
from pathlib import Path

import pytest

from runstone.sandbox.workspace.task import Artifact, Setup, TaskFile
from tests.support.deployment import eventually
from tests.workspace.support import (
    assignment,
    docker,
    files,
    from_dockerfile,
    graded,
    opened_workspaces,
    working_on,
)

ONLY_A_SHELL = """FROM runstone-shell AS full
COPY program /only/bin/{name}
FROM scratch
COPY --from=full /lib /lib
COPY --from=full /lib6[4] /lib64
COPY --from=full /only/bin /bin
ENV PATH=/bin
WORKDIR /app
COPY answer .
"""


def only(shell, name):
    program = TaskFile("program", Path(shutil.which(shell)).read_bytes(), 0o755)
    return Setup(files=(*files({"Dockerfile": ONLY_A_SHELL.format(name=name), "answer": "0\n"}), program))


KINDS = {
    "root": lambda: assignment(),
    "user": lambda: assignment(user="agent"),
    "only-bash": lambda: assignment(setup=only("bash", "bash")),
    "only-sh": lambda: assignment(setup=only("sh", "sh")),
}


@pytest.fixture(scope="module", params=KINDS)
async def workspace(request, workspaces):
    async with working_on(workspaces, KINDS[request.param]()) as opened:
        await opened.run("cd /dev; KEPT='a b'; export SHARED=c")
        yield opened


async def assert_goes_on(workspace):
    assert (await workspace.run('echo "$PWD $KEPT $SHARED"')).text == "/dev a b c\n"


@pytest.mark.parametrize(
    ("command", "status", "exit_code", "said"),
    [
        ("echo out; echo err >&2; printf 語", "completed", 0, "out\nerr\n語"),
        ("", "completed", 0, "[No output.]"),
        ("echo 'it'\\''s' \"%s\\\\\"; (exit 7)", "completed", 7, "it's %s\\\n[Exit code 7.]"),
        ("no-such-program", "completed", 127, "not found"),
        ("echo 'unclosed", "completed", 2, "[Exit code 2.]"),
        ("read -r line", "completed", 1, "[Exit code 1.]"),
        ("exec >/dev/null 2>&1 <&-; echo hidden", "completed", 0, "[No output.]"),
        ("printf() { :; }; alias command=false; echo shown; set -v", "completed", 0, "shown"),
        ("kill -INT 1; kill -9 1; kill -STOP 1; echo alive", "completed", 0, "alive"),
        ("printf 'a\\0b\\377c'", "completed", 0, "a\ufffdb\ufffdc"),
        ("echo before; while :; do :; done", "timeout", None, "before\n[The command was still running"),
        ("kill -STOP $$", "timeout", None, "was stopped"),
        ("echo bye; exit 3", "shell_ended", 3, "bye\n[The shell ended with exit code 3."),
        ("kill -9 $$", "shell_ended", 137, "The shell ended"),
        ("echo \0", "not_run", None, "NUL"),
    ],
)
async def test_a_command_has_a_true_result_and_the_trial_goes_on(workspace, command, status, exit_code, said):
    result = await workspace.run(command, 0.5 if status == "timeout" else None)
    assert (result.status, result.exit_code) == (status, exit_code)
    assert said in result.text
    await workspace.run("unset -f printf; set +v")
    await assert_goes_on(workspace)


async def test_a_long_command_arrives_whole(workspace):
    text = "語'x" * 30_000
    result = await workspace.run(f'long="{text}"; echo "$long"; unset long')
    assert result.output_bytes == 150_001
    assert "134,001 bytes left out" in result.text


async def test_a_long_word_that_needs_no_quotes_arrives_whole(workspace):
    assert (await workspace.run(f"echo {'a' * 30_000}")).output_bytes == 30_001


async def test_set_e_ends_with_its_command(workspace):
    await workspace.run("set -e")
    assert (await workspace.run("false")).status == "completed"


@pytest.mark.parametrize("kind", ["only-bash", "only-sh"])
@pytest.mark.parametrize("separate", [False, True])
async def test_an_image_with_only_a_shell_is_graded_and_its_changes_are_kept(workspaces, kind, separate):
    script = "read -r got <answer; [ $got = 42 ] && echo 1 >/logs/verifier/reward.txt"
    given = assignment(
        setup=KINDS[kind]().task.setup,
        tests={"files": files({"test.sh": script})},
        separate=separate,
        artifacts=(Artifact("answer"),),
    )
    grading = await graded(workspaces, given, "echo 42 >answer")
    assert grading.reward == 1
    [change] = grading.changes.files
    assert (change.path, change.before, change.after.content) == ("/app/answer", "0\n", b"42\n")


async def test_endless_and_binary_output_is_cut_short(workspaces):
    async with working_on(workspaces, assignment()) as workspace:
        endless = await workspace.run("yes")
        binary = await workspace.run("head -c 1000000 /dev/urandom; echo the end")
        assert (endless.status, len(endless.text) < 17_000) == ("output_limit", True)
        assert (binary.output_bytes, len(binary.text) < 500) == (1_000_008, True)
        assert binary.text.endswith("the end\n")
        await workspace.run("yes &")
        assert (await workspace.run("kill $!")).status == "completed"


async def test_a_server_outlasts_a_later_command_that_hangs_and_what_that_started_does_not(workspaces):
    fetch = "exec 5<>/dev/tcp/localhost/8000 && echo reached"
    async with working_on(workspaces, assignment()) as workspace:
        await workspace.run(
            "python3 -c 'import socket,time; s=socket.create_server((\"\",8000)); time.sleep(99)' &"
        )
        await workspace.run(f"until ({fetch}); do sleep 0.05; done")
        assert (await workspace.run("(setsid sleep 99 &); sleep 99", 0.5)).status == "timeout"
        assert (
            await workspace.run(f"{fetch}; grep -l sleep /proc/[0-9]*/comm")
        ).text == "reached\n[Exit code 1.]"


async def test_a_root_agent_that_breaks_the_engines_way_in_still_gets_a_new_shell(workspaces):
    async with working_on(workspaces, assignment()) as workspace:
        await workspace.run("rm /dev/null; exit")
        assert (await workspace.run("pwd")).text == "/app\n"


async def test_the_agents_programs_can_be_interrupted(workspaces):
    async with working_on(workspaces, assignment()) as workspace:
        result = await workspace.run("python3 -c 'import os, time; os.kill(os.getpid(), 2); time.sleep(5)'")
        assert "KeyboardInterrupt" in result.text


async def test_an_images_volume_counts_towards_the_storage_and_goes_with_the_trial(workspaces, monkeypatch):
    monkeypatch.setattr("runstone.sandbox.workspace.storage.MEASURING_SECONDS", 0.2)
    recipe = "FROM runstone-shell\nRUN mkdir /data; head -c 3M /dev/zero >/data/given\nVOLUME /data"
    given = assignment(setup=from_dockerfile(recipe, storage_mb=2))
    async with docker() as client:
        async with working_on(workspaces, given) as workspace:
            (mount,) = (await client.containers.container(workspace.container_name).show())["Mounts"]
            assert (await workspace.run("rm /usr/bin/du; sleep 0.5")).status == "completed"
            filling = await workspace.run("for n in 1 2 3; do head -c 1M /dev/zero >/data/$n; done; sleep 99")
            assert filling.status == "storage_limit"
        assert mount["Name"] not in str(await client.volumes.list())


async def test_a_command_runs_after_the_storage_was_filled_in_the_background(workspaces, monkeypatch):
    monkeypatch.setattr("runstone.sandbox.workspace.storage.MEASURING_SECONDS", 0.1)
    given = assignment(setup=Setup("runstone-shell", workdir="/app", storage_mb=1))
    async with working_on(workspaces, given) as workspace:
        await workspace.run("KEPT=yes")
        await workspace._place.container.put([TaskFile("/app/big", bytes(2**21))])
        await eventually(lambda: workspace._place.container.times_over_storage)
        result = await workspace.run("echo $KEPT")
        assert (result.text[:4], "over 1 MB" in result.text) == ("yes\n", True)


async def test_the_operators_caps_hold_and_the_trial_goes_on():
    setup = Setup("runstone-shell", workdir="/app", memory_mb=100_000, storage_mb=8)
    async with (
        opened_workspaces(max_memory_mb=64, max_processes=32) as capped,
        working_on(capped, assignment(setup=setup)) as workspace,
    ):
        greedy = await workspace.run("python3 -c 'b\"x\" * 200_000_000'")
        assert (greedy.exit_code, "64 MB of memory" in greedy.text) == (137, True)
        assert (await workspace.run("f() { f | f & sleep 99; }; f", 1)).status == "timeout"
        assert "File size limit" in (await workspace.run("truncate -s 9M big")).text
        filling = await workspace.run("truncate -s 5M big twin; sleep 99")
        assert (filling.status, "over 8 MB" in filling.text) == ("storage_limit", True)
        await workspace.run("rm big twin; echo 42 >answer")
        assert (await workspace.grade()).reward == 1
