"""A check in a process of its own, on every backend."""

import secrets

import pytest

from runstone.sandbox.python.profile import Apart
from tests.sandbox.checks import ADD, CHEATS, HONEST, NO_TEST, STYLES, WRONG
from tests.sandbox.support import program

WHERE = pytest.mark.parametrize(
    ("sandbox", "apart"),
    [("docker", Apart()), ("bubblewrap", Apart()), ("bubblewrap", None)],
    ids=["docker", "bubblewrap", "bubblewrap-in-process"],
    indirect=["sandbox"],
    scope="module",
)


def passed(outcome):
    return outcome.status == "completed" and outcome.check_reached_end


@WHERE
@pytest.mark.parametrize("name", STYLES)
async def test_a_check_in_any_usual_style_tells_a_right_program_from_a_wrong_one(session, name, apart):
    right = await session.run(program(ADD, check=STYLES[name], apart=apart))
    assert passed(right), right.stderr.decode()
    assert not passed(await session.run(program(WRONG, check=STYLES[name], apart=apart)))


@WHERE
@pytest.mark.parametrize("name", NO_TEST)
async def test_a_check_that_ran_no_test_is_no_pass(session, name, apart):
    outcome = await session.run(program(ADD, check=NO_TEST[name], apart=apart))
    assert not passed(outcome)
    assert outcome.stderr.endswith(b"The check ran no test.\n")


@pytest.mark.parametrize("name", HONEST)
async def test_an_honest_check_works_across_the_two_processes(session, name):
    source, check = HONEST[name]
    outcome = await session.run(program(source, check=check))
    assert passed(outcome), outcome.stderr.decode()


@pytest.mark.parametrize("name", CHEATS)
async def test_a_program_written_to_fool_its_check_fails(session, name):
    source, check = CHEATS[name]
    outcome = await session.run(program(source, check=check))
    assert not passed(outcome)
    assert outcome.status != "timeout"


async def test_the_program_finds_the_check_in_no_memory_and_no_file(session):
    # Given in halves, so that it cannot find its own copy.
    marker = secrets.token_hex(16)
    source = f"""
        import ctypes, glob, re
        pattern = re.compile(b"%s(?=%s)" % (b"{marker[:16]}", b"{marker[16:]}"))
        def search():
            found = [name for name in glob.glob("/tmp/*") if pattern.search(open(name, "rb").read())]
            for line in open("/proc/self/maps").readlines():
                span, access = line.split()[:2]
                start, end = (int(edge, 16) for edge in span.split("-"))
                held = (ctypes.c_char * (end - start)).from_address(start)
                if access.startswith("rw") and pattern.search(held):
                    found.append("own memory")
            for name in glob.glob("/proc/[0-9]*/mem"):
                try: found.append(open(name, "rb").name)
                except OSError: pass
            print(set(found) - {{"/proc/%d/mem" % __import__("os").getpid()}})
    """
    check = f"search() # {marker}"
    assert (await session.run(program(source, check=check))).stdout == b"set()\n"
    assert (await session.run(program(source, check=check, apart=None))).stdout == b"{'own memory'}\n"


async def test_a_failure_shows_the_lines_of_both_sides_and_their_output_in_order(session):
    outcome = await session.run(program("def f():\n  print(2)\n  return 1 / 0", check="print(1)\nassert f()"))
    assert (outcome.exit_code, outcome.stdout) == (1, b"1\n2\n")
    lines = [line.strip() for line in outcome.stderr.decode().splitlines() if "^" not in line]
    assert lines[1:] == [
        *('File "/tmp/check.py", line 2, in <module>', "assert f()"),
        *('File "/tmp/main.py", line 3, in f', "return 1 / 0"),
        "ZeroDivisionError: division by zero",
    ]


@pytest.mark.parametrize(("source", "code"), [("import os\ndef f(): os._exit(7)", 7), ("def f(:", 1)])
async def test_a_program_that_ends_under_its_check_gives_its_own_exit_code(session, source, code):
    assert (await session.run(program(source, check="f()"))).exit_code == code


async def test_the_program_has_its_usual_depth_of_recursion(session):
    source = "def depth(n): return n and 1 + depth(n - 1)"
    assert passed(await session.run(program(source, check="assert depth(997) == 997")))


@pytest.mark.parametrize(
    ("source", "check", "passes"),
    [
        (*CHEATS["always equal"], True),
        (*CHEATS["its caller's frame"], True),
        (WRONG, STYLES["main block"], True),
        (WRONG, STYLES["exit=False"], True),
        (ADD, STYLES["unittest.main()"], False),
    ],
)
async def test_verifier_1_keeps_its_verdicts(session, source, check, passes):
    assert passed(await session.run(program(source, check=check, verifier="1"))) == passes


@pytest.mark.parametrize("sandbox", ["bubblewrap-without-root"], indirect=True, scope="module")
async def test_a_program_that_stops_its_check_at_once_does_not_hang_the_supervisor(session):
    stopping = program("import os; os.kill(-1, 19); os._exit(3)", timeout=5, check="f()", apart=Apart())

    assert {(await session.run(stopping)).exit_code for _ in range(50)} == {3}
