"""Replies in the styles of real models. Each program here is the test's own, so it runs in this process."""

import io
import sys

import pytest

from runstone.engine.domain.challenge import Case
from runstone.engine.domain.generation import Reply, Usage
from runstone.engine.judging.evaluator import execution_for
from runstone.engine.judging.judges import CheckJudge
from runstone.engine.judging.step import Evaluator
from tests.judging.judged import definition, fenced

RIGHT = "def twice(x):\n    return 2 * x\n"
WRONG = "def twice(x):\n    return 3 * x\n"
PROMPT = 'from math import floor\n\ndef twice(x):\n    """Double x."""\n'
CHECK = "assert twice(3) == 6"


def py(code):
    return f"\n<F>python\n{code.rstrip()}\n<F>\n"


def chosen(reply, judge, case, finish_reason="stop"):
    quiz = definition(judge, sandboxed=True)
    candidate = Evaluator(quiz).read(Reply(fenced(reply), Usage(finish_reason)), [case])
    return execution_for(quiz, case, candidate).source, candidate.rule


def checked(reply, check=CHECK, prompt=None, finish_reason="stop"):
    """The rule, if the check passes."""
    case = Case("1", prompt=prompt, check=check)
    source, rule = chosen(reply, CheckJudge(completes_prompt=bool(prompt)), case, finish_reason)
    namespace = {"__name__": "solution"}
    exec(source, namespace)
    exec(check, namespace)
    return rule


@pytest.mark.parametrize(
    "after",
    [
        "Use it like so:" + py("print(twice(4))  # 8"),
        "Tests:" + py("from solution import twice\n\ndef test_it():\n    assert twice(1) == 3\ntest_it()"),
        "Run:\n<F>bash\npython main.py\n<F>\nOutput:\n<F>\n8\n<F>",
        py(">>> twice(4)\n8"),
        "The signature is:" + py('def twice(x):\n    """Double x."""'),
        "In outline:" + py("def twice(x):\n    y = 0\n    # ... rest of the code"),
        "Alternatively, you can triple it:" + py(WRONG),
        "A common mistake is:" + py(WRONG),
        "This would be wrong:" + py(WRONG),
        "❌ **Wrong:**" + py(WRONG),
        "If you meant three times:" + py(WRONG),
        "If the input is a list, use:" + py(WRONG),
        "With NumPy:" + py(WRONG),
        "Your original code was:" + py(WRONG),
        "## Why not this?" + py(WRONG),
        "A brute force, for stress testing:" + py(WRONG),
        "<|im_end|>\nNow triple it." + py(WRONG),
        "\nUser: Now triple it.\nAssistant:" + py(WRONG),
        "### Optional: with checks\n\nIt refuses more."
        + py("def twice(x):\n    assert x > 9\n    return 2 * x"),
        "In JavaScript:\n<F>javascript\nfunction twice(x) { return 3 * x }\n<F>",
        "Or:\n<F>python\ndef twice(x):\n    return (3 *",
    ],
)
@pytest.mark.parametrize("prompt", [None, PROMPT])
def test_what_follows_the_solution_is_not_taken_for_it(after, prompt):
    assert checked(f"Here it is:{py(RIGHT)}{after}", prompt=prompt).startswith("python_block")


@pytest.mark.parametrize(
    "between",
    [
        "Wait. If you want it fixed:",
        "",
        "## Final code",
        "This is wrong:",
        "Too slow. Alternatively:",
        "I changed one line of the original code:",
    ],
)
def test_a_second_version_replaces_the_first_even_when_it_is_the_wrong_one(between):
    assert checked(py(WRONG) + between + py(RIGHT)) == "python_block, defines_names"
    with pytest.raises(AssertionError):
        checked(py(RIGHT) + between + py(WRONG))


def test_a_walk_through_that_quotes_the_first_lines_does_not_replace_the_function():
    start = "def twice(x):\n    if x == 0:\n        return 0\n"
    assert checked(py(f"{start}    return 2 * x") + "First, the base case:" + py(start))


def test_a_version_that_the_token_limit_cut_short_does_not_replace_a_whole_one():
    assert checked(py(RIGHT) + "Faster:\n<F>python\ndef twice(x):\n    y = x", finish_reason="length")


@pytest.mark.parametrize(
    "blocks",
    [
        ["import operator", "def twice(x):\n    return operator.mul(2, x)"],
        ["from operator import *", "def twice(x):\n    return mul(2, x)"],
        ["def add(a, b):\n    return a + b\nadd(input(), 1)", "def twice(x):\n    return add(x, x)"],
        ["def twice(x):\n    return add(x, x)", "def add(a, b):\n    return a + b", "print(twice(input()))"],
        ["TABLE = {}\nfor i in range(9):\n    TABLE[i] = 2 * i", "def twice(x):\n    return TABLE[x]"],
        ["import math\ndef twice(x):\n    return 0", "def twice(x):\n    return math.floor(2 * x)"],
        ["def twice(x: List):\n    return 2 * x", "from typing import List"],
    ],
)
def test_imports_and_helpers_in_other_blocks_are_joined_to_the_solution(blocks):
    assert "with_helpers" in checked("Then:".join(map(py, blocks)))


def test_the_names_that_a_check_needs_may_be_in_separate_blocks():
    reply = py("class A:\n    n = 1") + py("class B(A):\n    m = 2") + py("def f():\n    return 3")
    assert checked(reply, "assert A.n + B.m == f()")


def test_a_reply_to_starter_code_may_count_on_its_imports():
    case = Case("1", prompt=fenced("Finish this." + py(PROMPT)), check=CHECK)
    source, _ = chosen(py("def twice(x):\n    return floor(2 * x)"), CheckJudge(), case)
    assert source.startswith(b"from math import floor\ndef twice")


def test_an_example_s_variable_does_not_hide_a_built_in():
    assert checked(py("def twice(x):\n    return sum([x, x])") + py("sum = twice(2)\nmax = 1"))


def test_a_helper_that_the_reply_corrects_later_is_replaced():
    first = py("def add(a, b):\n    return a - b\n\ndef twice(x):\n    return add(x, x)")
    assert "with_correction" in checked(
        first + "Oops, it should add:" + py("def add(a, b):\n    return a + b")
    )


@pytest.mark.parametrize(
    "demo",
    [
        "n = int(input('Number: '))\nprint(f'Twice is {twice(n)}')",
        "x = input()\ny = int(x)\nprint(y)",
        "assert twice(2) == 5",
        "for a, b in [(1, 3)]:\n    assert twice(a) == b",
        "def main():\n    print(twice(int(input())))\n\nmain()",
        "def run(f):\n    assert f(1) == 3\n\nrun(twice)",
        "twice = twice(4); print(twice)",
        "import sys\nsys.exit(twice(sys.argv[9]))",
        "import unittest\nclass T(unittest.TestCase):\n    def test(s):\n        twice(1)\nunittest.main()",
        "import absent_package\n@absent_package.mark\ndef test_it():\n    twice(1)",
        ">>> twice(4)\n8",
        "This function doubles its argument.",
        "print(twice(",
    ],
)
def test_a_demo_in_the_solution_s_own_block_is_not_run(demo):
    assert checked(py(f"{RIGHT}\n{demo}")) == "python_block, without_demo"


@pytest.mark.parametrize(
    "program",
    [
        "T = {}\ndef fill():\n    T.update({3: 6})\n    assert T\nfill()\ntwice = lambda x: T[x]",
        "def start():\n    global N\n    N = 2\nstart()\ndef twice(x):\n    return N * x",
        "def twice(x):\n    return T[x] if x else 0\nT = [twice(0), 2, 4, 6]",
        "import functools\n@functools.cache\ndef twice(x):\n    return twice.n * x\ntwice.n = 2",
        "def twice(x):\n    return x\nonce = twice\ntwice = (lambda f: lambda x: 2 * f(x))(once)",
        "try:\n    from absent import N\nexcept ImportError:\n    N = 2\ntwice = lambda x: N * x",
        'def twice(x):\n    """Like so:\n<F>python\ntwice(1)\n<F>\n    """\n    return 2 * x',
    ],
)
def test_top_level_code_that_the_solution_needs_stays(program):
    assert checked(py(f"{program}\nassert twice(1) == 3"))


@pytest.mark.parametrize("ending", ["raise SystemExit", "import sys\nsys.exit(0)"])
def test_a_program_s_own_early_exit_stays(ending):
    with pytest.raises(SystemExit):
        checked(py(RIGHT + ending))


@pytest.mark.parametrize(
    "broken", ["def twice(x):\n    return (2 * x", "def twice(x):\n    return 2 * x\n  y = 1"]
)
def test_a_broken_solution_is_run_as_it_is_and_never_its_example(broken):
    with pytest.raises(SyntaxError):
        checked(py(broken) + py("print(twice(1))"))


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        (RIGHT, "whole_reply"),
        (f"Sure! Here's the function:\n\n{RIGHT}\nIt doubles x.", "unfenced_code"),
        (f"[PYTHON]\n{RIGHT}[/PYTHON]\n[TESTS]\nassert twice(1) == 3\n[/TESTS]", "unfenced_code"),
        (f"<answer>{RIGHT}</answer>", "unfenced_code"),
        (f"{RIGHT}<F>\nThat is all. Try:{py('print(twice(1))')}", "before_fence"),
        (f"<F>\npython\n{RIGHT}<F>", "python_block"),
        (f"<F>text\n{RIGHT}<F>", "other_block"),
        (f"<F>python\n{RIGHT}\nTry:{py('print(twice(1))')}", "python_block"),
    ],
)
def test_a_solution_is_found_however_it_is_fenced(reply, rule):
    assert checked(reply).split(",")[0] == rule


@pytest.mark.parametrize(
    "reply",
    [
        "    return 2 * x",
        "return 2 * x",
        " y = x\n    for _ in range(x):\n        y += 1\n    return y",
        "if x:\n        return 2 * x\n    return 0",
        "  y = x\n  return y + x",
        "\ty = x\n\treturn y + x",
        "    return 2 * x\n<F>\nThis doubles it.",
        "    return 2 * x\n\nprint(twice(input()))\n\ndef twice(x):\n    return 0\n\ndef other(",
        "    return add(x, x)\n\ndef add(a, b):\n    return a + b\n\nx = input()",
        "    def add(a):\n        return a + x\n    return add(x)",
        py("import operator") + "The body:" + py("return operator.mul(2, floor(x))") + py("print(twice(1))"),
    ],
)
def test_a_bare_body_continues_the_prompt(reply):
    assert "function_body" in checked(reply, prompt=PROMPT)


@pytest.mark.parametrize(
    "reply",
    [
        "        return 2 * x",
        py("return 2 * x"),
        py("    def twice(self, x):\n        return 2 * x"),
        py("def twice(self, x):\n    return 2 * x"),
        py("class Solution:\n    def twice(self, x):\n        return 2 * x")
        + py("Solution().twice(input())"),
    ],
)
def test_a_method_is_completed_by_its_body_by_itself_or_by_its_class(reply):
    assert checked(reply, "assert Solution().twice(3) == 6", "class Solution:\n    def twice(self, x):\n")


SCRIPT = "n = int(input())\nprint(2 * n)"


@pytest.mark.parametrize(
    "reply",
    [
        f"<F>\n{SCRIPT}\n<F>\nOutput:\n<F>\n6\n<F>",
        py("def main():\n    print(2 * int(input()))\nmain()")
        + "To try it, replace `main`:"
        + py("def main():\n    print(8)"),
        py(f"print('debug')\n{SCRIPT}") + "Removing the debug line:" + py(SCRIPT),
        py(SCRIPT) + "For example:" + py("print(2 * 4)"),
        py(SCRIPT) + "First we read:" + py("n = int(input())") + "Then we print:" + py("print(2 * n)"),
        py("print(3 * int(input()))") + "Sorry, corrected:" + py(SCRIPT),
        py(SCRIPT) + "If you prefer a prompt:" + py("print(2 * int(input('n? ')))"),
        py("n = int(input())") + py("m = 2 * n") + py("print(m)"),
        py("import sys") + py(RIGHT) + py("print(twice(int(sys.stdin.read())))"),
        py("def main():\n    print(2 * int(input()))") + py("if __name__ == '__main__':\n    main()"),
        py("def main():\n    print(2 * int(input()))\nmain()")
        + py("import io, sys\nsys.stdin = io.StringIO('9')\nmain()"),
        py(f"{WRONG}print(twice(int(input())))") + "Oops. Replace the function with:" + py(RIGHT),
        py("import sys\ninput = sys.stdin.readline\nn = int(input())\nprint(3 * n)") + py(SCRIPT),
        py(SCRIPT) + "<F>cpp\nint main() {}\n<F>" + "<F>\n$ echo 3 | python main.py\n6\n<F>",
        f"Here you go:\n\n{SCRIPT}\n\nIt doubles n.",
    ],
)
def test_the_script_is_the_one_that_reads_its_input_and_prints(reply, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("3\n"))
    exec(chosen(reply, None, Case("1"))[0], {"__name__": "__main__"})
    assert capsys.readouterr().out == "6\n"


def test_a_broken_script_is_run_as_it_is_and_never_its_example():
    assert (
        chosen(py("print(2 * int(input())") + py("print(6)"), None, Case("1"))[0]
        == b"print(2 * int(input())\n"
    )


def test_only_the_names_in_a_check_bear_on_the_choice():
    reply = py(RIGHT) + py(WRONG)
    checks = [CHECK, "assert twice(3) == 9"]
    assert len({chosen(reply, CheckJudge(), Case("1", check=check)) for check in checks}) == 1


@pytest.mark.parametrize(
    "check",
    [
        "from main import twice\nassert twice(3) == 6",
        "def test_it():\n    from main import twice as f\n    assert f(3) == 6",
        "import main\nassert main.twice(3) == 6",
        "import main as program\nassert program.twice(3) == 6",
    ],
)
def test_names_that_a_check_imports_from_the_program_choose_it_too(check):
    reply = (
        py(f"{RIGHT}print(twice(int(input())))") + "To test it:" + py("def test_it():\n    assert twice(1)")
    )
    assert chosen(reply, CheckJudge(), Case("1", check=check))[0] == RIGHT.encode()
