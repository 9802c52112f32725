"""Memory, large input and output, and what ordinary programs expect of a machine, on every backend."""

import secrets

import pytest

from runstone.sandbox.python.profile import LARGEST_IO_BYTES, SandboxFailure
from tests.sandbox.support import output_of, program

ORDINARY = {
    "time zones": """
        import datetime, os, time, zoneinfo
        assert zoneinfo.ZoneInfo("UTC") and "Asia/Tokyo" in zoneinfo.available_timezones()
        assert datetime.datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).tzname() == "CEST"
        os.environ["TZ"] = "Asia/Tokyo"
        time.tzset()
        assert time.localtime(0).tm_hour == 9
    """,
    "many threads, and then a process": """
        import subprocess, sys, threading
        together = threading.Barrier(101)
        for _ in range(100): threading.Thread(target=together.wait, daemon=True).start()
        subprocess.run([sys.executable, "-c", ""], check=True)
        together.wait()
    """,
    "a stack larger than the memory": """
        import threading
        threading.stack_size(512 << 20)
        threading.Thread(target=print).start()
    """,
}
FILLS = "held = [b'x' * 2**24 for _ in range({})]"


@pytest.mark.parametrize("name", ORDINARY)
async def test_an_ordinary_program_completes(session, name):
    await output_of(session, ORDINARY[name])


@pytest.mark.parametrize("name", ["time zones", "many threads, and then a process"])
async def test_verifier_1_still_refuses_what_it_refused(session, name):
    assert (await session.run(program(ORDINARY[name], verifier="1"))).status == "runtime_error"


async def test_threads_are_capped(session):
    source = """
        import _thread, time
        for count in range(2000):
            try: _thread.start_new_thread(time.sleep, (30,))
            except RuntimeError: break
        print(count)
    """
    assert 1000 < int(await output_of(session, source)) <= 1032


@pytest.mark.parametrize(
    ("source", "check"),
    [
        (FILLS.format(64), None),
        (f"def f(): {FILLS.format(64)}", "try: f()\nexcept MemoryError: pass"),
        (
            f"import os, time\nchild = os.fork()\n{FILLS.format(10)}\n"
            "child and exit(os.wait()[1] > 0)\ntime.sleep(9)",
            None,
        ),
    ],
    ids=["alone", "under a check", "in two processes"],
)
async def test_a_program_that_fills_its_memory_is_said_to_have(session, source, check):
    outcome = await session.run(program(source, check=check))
    assert (outcome.status, outcome.out_of_memory) == ("runtime_error", True)


async def test_memory_that_forks_share_is_counted_once(session):
    source = f"import os, time\n{FILLS.format(6)}\nos.fork(); os.fork()\ntime.sleep(0.2)"
    await output_of(session, source)


async def test_the_largest_input_and_output_pass_whole_and_take_no_disk(session):
    data = secrets.token_bytes(1024) * (LARGEST_IO_BYTES // 1024)
    source = "import os, shutil, sys; shutil.copyfileobj(open('/dev/stdin', 'rb'), sys.stdout.buffer)"
    outcome = await session.run(program(source, data, max_io_bytes=len(data)))
    assert (outcome.status, outcome.stdout == data) == ("completed", True)


async def test_files_larger_than_the_disk_reach_a_checker(session):
    source = "import sys; print([len(open(name).read()) for name in sys.argv[1:]])"
    outcome = await session.run(program(source, files=(("a.txt", b"a" * 9_000_000), ("b.txt", b"b"))))
    assert outcome.stdout == b"[9000000, 1]\n"


async def test_a_raised_limit_is_still_a_limit(session):
    outcome = await session.run(program("print('x' * 300_000)", max_io_bytes=300_000))
    assert (outcome.status, len(outcome.stdout)) == ("output_limit", 300_000)
    with pytest.raises(SandboxFailure, match="300,000"):
        await session.run(program("pass", b"x" * 300_001, max_io_bytes=300_000))
