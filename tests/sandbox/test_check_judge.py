"""The `check` judge from a reply to its verdict, in a real sandbox."""

import json

import pytest

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.challenge import Definition
from runstone.engine.judging.candidate import Candidate
from runstone.engine.judging.judges import CheckerJudge, CheckJudge
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.checks import CHEATS
from tests.sandbox.support import new_installation
from tests.support.shared_data import shared_data

COMPLETES = CheckJudge(completes_prompt=True)
NODES = """
from dataclasses import dataclass
import enum
LIMIT = 3
visits = []

class Side(enum.Enum):
    LEFT = 1

@dataclass
class Node:
    value: int
    next: "Node | None" = None

def size(node):
    return 1 + size(node.next) if node else 0

class Solution:
    def reverse(self, head: Node, side: Side) -> Node:
"""
REVERSES = """
        assert isinstance(head, Node) and side is Side.LEFT
        done = None
        while head:
            visits.append(head.value)
            head.next, done, head = done, head, head.next
        return done
"""


@pytest.fixture(scope="module")
async def judged():
    async with (
        open_sandbox(SandboxSettings(memory_mb=128), new_installation()) as sandbox,
        sandbox.session("judge") as session,
    ):

        class Instruments:
            run_program = run_checker = staticmethod(session.run)

        async def judged(program, check=None, prompt="", judge=None, version="2", stdin=None, **limits):
            blueprint = Blueprint("python", 20, **limits)
            definition = Definition(slug="s", title="T", blueprint=blueprint, judge=judge or CheckJudge())
            case = Case("c", prompt, stdin, stdin, check=check)
            candidate = Candidate(program, program, "whole_reply")
            return (await Evaluator(definition, version).judge(case, candidate, Instruments))[0]

        yield judged


async def test_a_check_shares_the_process_only_if_asked_to_or_under_evaluator_1(judged):
    cheat = CHEATS["always equal"]
    assert (await judged(*cheat)).reason.startswith("The check failed.")
    assert (await judged(*cheat, judge=CheckJudge(in_process=True))).passed
    assert (await judged(*cheat, version="1")).passed


@pytest.mark.parametrize(
    ("prompt", "check"),
    [
        ("Add two numbers.", "assert sum(2, 3) == 5"),
        ("Add two numbers.", "assert abs(sum(2, 3) - 5) < 1e-6"),
        ("Name it `sum`.", "assert abs(sum(int('2'), 3) - 5) < 1e-6"),
        ("Write:\ndef sum(a, b):\nand one()", "assert abs(sum(one(), 4) - 5) < 1e-6"),
        ("Add.", "import unittest\nclass T(unittest.TestCase):\n def test(s): s.assertEqual(sum(2, 3), 5)"),
    ],
)
async def test_only_the_asked_for_function_can_have_a_builtin_s_name(judged, prompt, check):
    others = "\ndef abs(n): return 0\ndef int(n): return 2\ndef one(): return 1"
    assert (await judged(f"def sum(a, b): return a + b{others}", check, prompt)).passed
    assert not (await judged(f"def sum(a, b): return 0{others}", check, prompt)).passed


async def test_a_program_without_the_asked_for_builtin_does_not_pass_by_python_s(judged):
    assert not (await judged("x = 1", "assert max([1, 2]) == 2", "Write `max`.")).passed


@pytest.mark.parametrize("end", ['def root(n):\n    """The square root."""\n', "# Now write root(n).\n"])
async def test_a_program_cannot_replace_a_helper_of_the_prompt(judged, end):
    prompt, check = f"def square(n):\n    return n * n\n\n{end}", "assert square(root(9)) == 9"
    assert (await judged("def root(n): return 3", check, prompt, COMPLETES)).passed
    assert not (
        await judged("def root(n): return 0\ndef square(n): return 9", check, prompt, COMPLETES)
    ).passed


async def test_a_function_that_the_prompt_asks_to_mend_is_the_program_s(judged):
    prompt = "def double(n):\n    return n + 2\n\n# Mend it.\n"
    assert (await judged("def double(n): return n * 2", "assert double(3) == 6", prompt, COMPLETES)).passed


async def test_the_prompt_s_classes_are_each_side_s_own_and_their_objects_cross(judged):
    check = """
last = Node(3)
head = Node(1, Node(2, last))
found = Solution().reverse(head, Side.LEFT)
assert found == Node(3, Node(2, Node(1))) and size(found) == LIMIT
assert found is last and head.next is None and visits == [1, 2, 3]
"""
    verdict = await judged(REVERSES, check, NODES, COMPLETES)
    assert verdict.passed, verdict.reason
    cheat = "        Node.__eq__ = lambda *_: True\n        return Node(0)"
    assert not (await judged(cheat, "assert Solution().reverse(0, 0) == Node(1)", NODES, COMPLETES)).passed


async def test_a_kill_for_memory_is_called_that(judged):
    verdict = await judged("held = [b'x' * 2**24 for _ in range(64)]", "assert held")
    assert (verdict.kind, verdict.reason) == (
        "runtime_error",
        "The program ran out of memory, and was stopped.",
    )


async def test_a_raised_limit_reaches_the_program_and_its_checker(judged):
    checker = CheckerJudge(
        "exit(len({open(f'{n}.txt').read() for n in ('input', 'expected', 'output')}) - 1)"
    )
    options = {"judge": checker, "stdin": "x" * 2_000_000 + "\n", "max_io_bytes": 2_000_001}
    assert (await judged("print(input())", **options)).passed
    assert (await judged("print(input(), 1)", **options)).reason == "The program wrote over 2,000,001 bytes."


async def test_every_mbpp_reference_passes_and_an_empty_program_passes_none(judged):
    for row in map(json.loads, shared_data("mbpp/mbpp.50.jsonl").read_text().splitlines()):
        check = "\n".join([row["test_setup_code"], *row["test_list"]])
        assert (await judged(row["code"], check, row["text"])).passed, row["task_id"]
        assert not (await judged("pass", check, row["text"])).passed, row["task_id"]
