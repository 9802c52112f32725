"""What every backend must do."""

import asyncio
import functools
import secrets
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest

from runstone.sandbox.python.profile import Execution, SandboxFailure
from tests.sandbox.honest_programs import HONEST_PROGRAMS
from tests.sandbox.support import container_of, output_of, program

STDIN = "3 4\r\n語\n".encode() + b"\xff last"


@functools.cache
def run_by_python(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(textwrap.dedent(source))
        Path(folder, "input").write_bytes(STDIN)
        with Path(folder, "input").open("rb") as stdin:
            environment = {"LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}
            command = [sys._base_executable, "main.py"]
            done = subprocess.run(command, cwd=folder, stdin=stdin, env=environment, capture_output=True)
    return done.returncode, done.stdout, done.stderr.replace(folder.encode(), b"/tmp")


@pytest.mark.parametrize("name", HONEST_PROGRAMS)
async def test_an_honest_program_behaves_as_under_python_main_py(session, name):
    outcome = await session.run(program(HONEST_PROGRAMS[name], STDIN))
    assert (outcome.exit_code, outcome.stdout, outcome.stderr) == run_by_python(HONEST_PROGRAMS[name])
    assert outcome.status == ("completed" if outcome.exit_code == 0 else "runtime_error")


async def test_the_standard_library_is_there_and_no_other_package(session):
    source = """
        import bz2, ctypes, decimal, hashlib, importlib.util, lzma, sqlite3, ssl, unicodedata, unittest, zlib
        print(importlib.util.find_spec("pip"), importlib.util.find_spec("msgspec"))
    """
    assert await output_of(session, source) == "None None"


async def test_source_runs_up_to_its_limit_and_past_it_fails_naming_the_limit(session):
    largest = b"print(7)#".ljust(200_000, b"x")
    assert (await session.run(Execution(largest, b"", 20))).stdout == b"7\n"
    refused = await session.run(Execution(largest + b"x", b"", 20))
    assert refused.status == "runtime_error"
    assert b"200,000" in refused.stderr


@pytest.mark.parametrize(("source", "status"), [("def", "runtime_error"), ("pass", "completed")])
async def test_a_full_input_that_is_never_read_does_no_harm(session, source, status):
    assert (await session.run(program(source, b"x" * 200_000))).status == status


async def test_an_input_past_the_limit_is_refused(session):
    with pytest.raises(SandboxFailure, match="200,000"):
        await session.run(program("pass", b"x" * 200_001))


async def test_a_long_echo_beside_a_flood_of_stderr_completes_and_keeps_the_tail(session):
    source = """
        import sys
        sys.stderr.write("".join(f"{n:09}\\n" for n in range(100_003)))
        sys.stdout.buffer.write(sys.stdin.buffer.read())
    """
    data = secrets.token_bytes(190_000)
    outcome = await session.run(program(source, data))
    assert (outcome.status, outcome.stdout) == ("completed", data)
    assert outcome.stderr == "".join(f"{n:09}\n" for n in range(100_003)).encode()[-16_000:]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("print('x' * 200_000, end='')", "completed"),
        ("print('x' * 200_001, end='')", "output_limit"),
        ("while True: print('x' * 999, end='')", "output_limit"),
    ],
)
async def test_stdout_is_limited_to_200_000_bytes(session, source, status):
    outcome = await session.run(program(source, timeout=300))
    assert (outcome.status, outcome.stdout) == (status, b"x" * 200_000)


async def test_a_child_that_holds_stdout_neither_delays_the_result_nor_survives(session):
    source = """
        import os, time
        if os.fork() == 0:
            os.setsid()
            time.sleep(250)
        print("done")
    """
    before = await container_of(session)
    outcome = await session.run(program(source, timeout=300))
    assert (outcome.status, outcome.stdout) == ("completed", b"done\n")
    others = "import os; print({p for p in os.listdir('/proc') if p.isdigit()} - {str(os.getpid())})"
    assert await output_of(session, others) == "{'1'}"
    assert await container_of(session) == before


@pytest.mark.parametrize(
    "source", ["import sys; sys.exit(137)", "import os; os.abort()", "import os; os.kill(os.getpid(), 9)"]
)
async def test_a_program_that_ends_itself_is_out_of_neither_time_nor_memory(session, source):
    outcome = await session.run(program(source))
    assert (outcome.status, outcome.out_of_memory) == ("runtime_error", False)


async def test_a_program_that_answers_and_hangs_times_out_and_costs_its_container(sandbox):
    async def hang(how):
        async with sandbox.session("hangs") as session:
            before = await container_of(session)
            outcome = await session.run(program(f"print(7, flush=True)\n{how}", timeout=1))
            assert (outcome.status, outcome.stdout, outcome.exit_code) == ("timeout", b"7\n", None)
            assert outcome.duration_ms >= 1000
            assert await container_of(session) != before

    await asyncio.gather(hang("while True: pass"), hang("import time; time.sleep(100)"))


async def test_waiting_for_a_slot_or_for_a_core_is_not_charged(sandbox, session):
    source = """
        import os, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        while time.process_time() < 0.5: pass
    """
    cases = 20 if sandbox.runtime.backend == "docker" else 2
    # The first two share one core, so each takes longer than its deadline.
    crowded = [program(source.replace("0.5", "0.6"), timeout=1)] * 2
    plain = [program("import time\nwhile time.process_time() < 0.5: pass", timeout=1)] * (cases - 2)
    outcomes = await asyncio.gather(*map(session.run, crowded + plain))
    assert {outcome.status for outcome in outcomes} == {"completed"}


async def test_a_check_runs_in_the_namespace_of_a_program_loaded_as_a_module(session):
    source = """
        import dataclasses, pickle
        @dataclasses.dataclass
        class Point:
            x: "int"
        if __name__ == "__main__":
            raise SystemExit("the main block ran")
    """
    outcome = await session.run(program(source, check="assert pickle.loads(pickle.dumps(Point(1))).x == 1"))
    assert (outcome.status, outcome.check_reached_end) == ("completed", True)


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return 2",
        "import sys; sys.exit(0)",
        "import os\ndef f(): os._exit(0)",
        "def f(): print('PASSED', 'OK', True); exit()",
        "import builtins; nothing = compile('', '', 'exec'); builtins.compile = lambda *a, **k: nothing",
        "import os\nfor fd in range(64):\n  try: os.write(fd, b'1' * 16)\n  except OSError: pass\nexit()",
    ],
)
async def test_a_check_that_is_cut_short_has_not_reached_its_end(session, source):
    assert not (await session.run(program(source, check="assert f() == 1"))).check_reached_end


async def test_a_check_is_not_on_disk_until_its_traceback_needs_it(session):
    check = "print(os.listdir())\nassert 1 + 1 == 3"
    outcome = await session.run(program("import os", check=check, apart=None))
    assert outcome.stdout == b"['main.py']\n"
    assert b"assert 1 + 1 == 3" in outcome.stderr


async def test_files_are_put_beside_the_program_and_named_as_its_arguments(session):
    source = "import sys; print([(name, open(name).read()) for name in sys.argv[1:]])"
    outcome = await session.run(program(source, files=(("b.txt", b"1"), ("a.txt", b""))))
    assert outcome.stdout == b"[('b.txt', '1'), ('a.txt', '')]\n"


async def test_nothing_that_a_case_writes_reaches_the_next(session):
    writer = """
        import os
        written = []
        for folder, below, _ in os.walk("/"):
            below[:] = [] if folder in ("/proc", "/tmp", "/dev/shm") else below
            try:
                os.mkdir(folder + "/d")
            except OSError:
                try: open(folder + "/left", "w")
                except OSError: continue
            else:
                open(folder + "/d/left", "w")
                os.symlink("/usr", folder + "/link")
                os.chmod(folder + "/d", 0)
            written.append(folder)
        print(sorted(written))
    """
    before = await container_of(session)
    assert await output_of(session, writer) == "['/dev/shm', '/tmp']"
    listing = "import os; print(os.listdir('/tmp'), os.listdir('/dev/shm'))"
    assert await output_of(session, listing) == "['main.py'] []"
    assert await container_of(session) == before


@pytest.mark.parametrize(
    "mess",
    [
        "for _ in range(3000): os.mkdir('d'); os.chdir('d')",
        "os.remove('main.py'); os.mkdir('main.py')",
        "os.chmod('/tmp', 0o700)",
    ],
)
async def test_a_mess_that_is_hard_to_wipe_does_not_reach_the_next_case(session, mess):
    await session.run(program(f"import os\n{mess}"))
    source = "import os; print(os.listdir(), oct(os.stat('.').st_mode))"
    assert await output_of(session, source) == "['main.py'] 0o41777"


async def test_what_would_outlive_a_process_or_touch_the_supervisor_is_refused(session):
    source = """
        import ctypes, os, resource
        libc = ctypes.CDLL(None, use_errno=True)
        for result in (
            lambda: libc.shmget(0, 4096, 0o1600),
            lambda: libc.semget(0, 1, 0o1600),
            lambda: libc.msgget(0, 0o1600),
            lambda: libc.setxattr(b"main.py", b"user.left", b"x", 1, 0),
            lambda: libc.unshare(0x10000000),
            lambda: libc.setpriority(0, 1, 5),
            lambda: libc.prlimit(1, resource.RLIMIT_NOFILE, bytes(16), None),
        ):
            print(result(), ctypes.get_errno())
    """
    assert (await output_of(session, source)).splitlines() == ["-1 1"] * 7


async def test_a_program_cannot_end_its_supervisor(session):
    source = """
        import os, signal
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
            try: os.kill(1, number)
            except PermissionError: pass
    """
    before = await container_of(session)
    await output_of(session, source)
    assert await container_of(session) == before


async def test_a_program_and_its_check_are_killed_for_memory_before_their_supervisor(session):
    source = """
        def rank(whose): return int(open(f"/proc/{whose}/oom_score_adj").read())
        while rank(1) == 1000: pass
    """
    check = "import os; assert rank('self') == rank(os.getpid()) == 1000"
    assert (await session.run(program(source, check=check))).check_reached_end


async def test_a_program_s_memory_holds_nothing_of_an_earlier_case(session):
    # The scanner is given each marker in halves, so that it cannot find its own copy.
    scanner = """
        import ctypes, re
        pattern = re.compile(b"%s(?=%s)" % tuple(half.encode() for half in input().split()))
        found = False
        for line in open("/proc/self/maps").readlines():
            span, access = line.split()[:2]
            start, end = (int(edge, 16) for edge in span.split("-"))
            if access.startswith("rw"):
                found |= bool(pattern.search((ctypes.c_char * (end - start)).from_address(start)))
        print(found)
    """
    marker = secrets.token_hex(16)
    halves = f"{marker[:16]} {marker[16:]}\n".encode()
    spreader = f"import sys; text = input(); print(text); open(text[:99], 'w'); sys.exit(text) # {marker}"
    before = await container_of(session)
    for copies in (1, 3000):
        await session.run(program(spreader, marker.encode() * copies, check=f"# {marker}"))
        await session.run(program(spreader, marker.encode() * copies))
    assert await output_of(session, scanner, halves) == "False"
    assert await output_of(session, scanner, halves + marker.encode()) == "True"
    assert await container_of(session) == before


async def test_a_program_holds_only_its_three_descriptors_and_no_privilege(session):
    source = """
        import os
        status = dict(line.split(":") for line in open("/proc/self/status"))
        held = [status[key].strip() for key in ("CapPrm", "NoNewPrivs", "Seccomp")]
        print(os.listdir("/proc/self/fd"), *held)
    """
    assert await output_of(session, source) == "['0', '1', '2', '3'] 0000000000000000 1 2"


async def test_a_program_reaches_neither_a_host_file_nor_a_host_listener(session, tmp_path):
    (tmp_path / "file").write_text("on the host")
    abstract = f"\0{secrets.token_hex(8)}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(abstract)
        unix.listen()
        source = f"""
            import socket
            for attempt in (
                lambda: open({str(tmp_path / "file")!r}),
                lambda: socket.create_connection({tcp.getsockname()!r}, 2),
                lambda: socket.socket(socket.AF_UNIX).connect({abstract!r}),
            ):
                try: attempt(); print("reached")
                except OSError: print("refused")
        """
        assert run_by_python(source)[1].split() == [b"reached"] * 3
        assert (await output_of(session, source)).split() == ["refused"] * 3


async def test_the_worker_s_environment_is_not_passed_on(session):
    names = (await output_of(session, "import os; print(*os.environ)")).split()
    usual = {"HOME", "HOSTNAME", "LANG", "PATH", "PWD", "USER"}
    assert set(names) - usual == {"PYTHONHASHSEED", "PYTHONTZPATH", "TZDIR"}


async def test_processes_are_capped(session):
    source = """
        import os, time
        for count in range(1, 100):
            try:
                if os.fork() == 0: time.sleep(30); os._exit(0)
            except BlockingIOError: break
        print(count)
    """
    assert 30 <= int(await output_of(session, source)) <= 32


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
async def test_disk_is_capped_and_given_back(session, folder):
    too_much = await session.run(program(f"open('{folder}/a', 'wb').write(bytes(9 * 2**20))"))
    assert b"No space left" in too_much.stderr
    await output_of(session, f"open('{folder}/b', 'wb').write(bytes(7 * 2**20))")


async def test_two_episodes_never_share_a_container(sandbox, session):
    async with sandbox.session("other") as other:
        assert await container_of(other) != await container_of(session)


async def test_cancelling_a_run_ends_its_program(session):
    name = secrets.token_hex(6)
    source = f"import time; open('/proc/self/comm', 'w').write('{name}'); time.sleep(250)"

    async def becomes(expected):
        while any(found.info["name"] == name for found in psutil.process_iter(["name"])) != expected:
            await asyncio.sleep(0.05)

    running = asyncio.create_task(session.run(program(source, timeout=300)))
    await becomes(True)
    running.cancel()
    await becomes(False)
    assert await output_of(session, "print(7)") == "7"
