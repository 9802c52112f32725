import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.harness.commands import git, runstone

# A child, a child in a session of its own whose parent has gone, and one with an empty environment.
FAMILY = """
sleep 60 & echo $! >> pids
(setsid sleep 60 & echo $! >> pids)
(env -i setsid sleep 60 > /dev/null 2>&1 & echo $! >> pids)
echo $$ >> pids
echo ready
"""


def start(command, *options):
    arguments = ["runstone", "run", "--command", command, *options]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def survivors():
    pids = [int(pid) for pid in Path("pids").read_text().split()]
    assert len(pids) >= 4
    return [pid for pid in pids if psutil.pid_exists(pid)]


def stored_run():
    (path,) = Path(".runstone/runs").glob("*/run.json")
    return json.loads(path.read_text())


def test_a_run_records_its_output_byte_for_byte_and_its_exit_code():
    outcome = runstone("run", "--command", r"printf 'out\377\0'; echo err > /dev/stderr; exit 3", "--json")

    assert outcome.code == 1
    assert outcome.json == stored_run()
    assert (outcome.json["status"], outcome.json["exit_code"], outcome.json["git"]) == ("failed", 3, None)
    assert Path(outcome.json["stdout_log"]).read_bytes() == b"out\xff\0"
    assert Path(outcome.json["stderr_log"]).read_bytes() == b"err\n"
    assert "out" in outcome.stderr


def test_the_harness_gets_the_users_shell_and_variables_but_not_stdin(monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/bash")
    monkeypatch.setenv("TOKEN", "hunter2")

    outcome = runstone("run", "--command", "cat; yes | head -0; echo $0 ${#TOKEN}", input="typed")

    assert (outcome.code, outcome.stdout) == (0, "/bin/bash 7\n")
    assert "Broken pipe" not in outcome.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in Path(".runstone").rglob("*.*"))


def test_a_run_notes_the_revision_a_dirty_tree_and_the_challenge_files():
    git("init", "-q")
    Path("CHALLENGE.md").write_text("Sort.")
    unborn = runstone("run", "--command", "true", "--json").json
    git("add", ".")
    git("commit", "-qm", "Start")
    clean = runstone("run", "--command", "true", "--json").json

    assert unborn["git"] == {"revision": None, "dirty": True}
    assert clean["git"] == {"revision": git("rev-parse", "HEAD"), "dirty": False}
    assert git("ls-files") == "CHALLENGE.md"
    assert clean["challenge_files"] == {"CHALLENGE.md": "sha256:" + hashlib.sha256(b"Sort.").hexdigest()}


def test_a_timeout_ends_the_whole_tree_even_if_it_ignores_sigterm():
    outcome = runstone("run", "--command", f"trap '' TERM; {FAMILY} wait", "--timeout", "0.5", "--json")

    assert (outcome.code, outcome.json["status"], outcome.json["signal"]) == (1, "timeout", "SIGKILL")
    assert survivors() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_whole_tree_and_is_recorded(number):
    with start(f"trap 'echo cleaned up; exit 0' INT TERM; {FAMILY} wait") as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert process.stdout.read() == b"cleaned up\n"

    assert (process.returncode, stored_run()["status"]) == (1, "interrupted")
    assert stored_run()["signal"] == number.name
    assert survivors() == []


def test_what_a_harness_leaves_running_ends_with_it():
    assert runstone("run", "--command", FAMILY).code == 0
    assert survivors() == []


def test_a_process_started_before_runstone_is_left_alone():
    script = "sleep 60 > /dev/null & echo $!; exec runstone run --command 'sleep 60' --timeout 0.1"
    pid = int(subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE).stdout)

    assert psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    os.kill(pid, signal.SIGKILL)


def test_the_deadline_holds_while_nobody_reads_the_output():
    with start("echo $$; exec head -c 10000000 /dev/zero", "--timeout", "0.3") as process:
        psutil.Process(int(process.stdout.readline())).wait(timeout=30)
        process.stdout.read()

    assert stored_run()["status"] == "timeout"


def test_the_log_is_whole_after_the_reader_leaves():
    with start("head -c 1000000 /dev/zero") as process:
        process.stdout.close()

    assert process.returncode == 0
    assert Path(stored_run()["stdout_log"]).stat().st_size == 1_000_000


def test_a_log_that_cannot_be_written_stops_the_run_and_says_why():
    script = "ulimit -f 100; runstone run --command 'head -c 1000000 /dev/zero; sleep 60'"
    done = subprocess.run(["sh", "-c", script], capture_output=True)

    assert done.returncode == 2
    assert b"stdout.log: File too large" in done.stderr


def test_memory_does_not_grow_with_output():
    def peak_kilobytes(size):
        command = f"head -c {size} /dev/zero; grep VmHWM /proc/$PPID/status >&2"
        arguments = ["runstone", "run", "--command", command]
        done = subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        return int(done.stderr.split()[1])

    assert peak_kilobytes("100M") - peak_kilobytes("1") < 2_000


def test_a_run_reads_as_running_and_then_as_lost_if_runstone_is_killed():
    with start("echo $$; exec sleep 60") as process:
        harness = int(process.stdout.readline())
        refused = runstone("evaluate", "--command", "true")
        process.kill()
        os.kill(harness, signal.SIGKILL)

    assert refused.code == 2
    assert "still running" in refused.stderr
    assert runstone("records", "--json").json["runs"][0]["status"] == "lost"


def test_parallel_runs_keep_their_own_records():
    for process in [start(f"echo {number}", "--label", str(number)) for number in range(5)]:
        process.communicate()

    runs = runstone("records", "--json").json["runs"]
    assert {run["label"]: Path(run["stdout_log"]).read_text() for run in runs} == {
        str(number): f"{number}\n" for number in range(5)
    }


@pytest.mark.parametrize(
    "options",
    [["--timeout", "0"], ["--timeout", "86401"], ["--timeout", "nan"], ["--label", "a\x1b[2J"]],
    ids=repr,
)
def test_a_wrong_call_runs_and_records_nothing(folder, options):
    outcome = runstone("run", "--command", "touch ran", *options)

    assert outcome.code == 2
    assert options[0] in outcome.stderr
    assert list(folder.iterdir()) == []


def test_the_local_commands_load_no_network_or_table_library():
    modules = ", ".join(f"runstone.cli.records.{name}" for name in ("recorder", "gate", "reports"))
    program = f"import sys, runstone.cli.main, runstone.cli.commands.records, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())

    assert not loaded & {"urllib3", "aiohttp", "asyncpg", "litestar", "rich", "psutil", "mcp"}


def test_a_harness_leads_a_session_of_its_own_on_a_python_without_posix_spawn():
    portable = "import os, sys; del os.posix_spawnp; from runstone.cli.main import main; sys.exit(main())"
    harness = f"exec {sys.executable} -c 'import os; print(os.getsid(0) == os.getpid())'"
    done = subprocess.run([sys.executable, "-c", portable, "run", "--command", harness], capture_output=True)

    assert (done.returncode, done.stdout) == (0, b"True\n")
