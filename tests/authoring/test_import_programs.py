import json

from runstone.engine.domain.case import Case
from runstone.engine.judging.judges import TokensJudge
from tests.authoring.folders import asked, lines, parquet
from tests.support.shared_data import shared_data

SANITIZED = {
    "source_file": "Benchmark Questions V2.ipynb",
    "task_id": 82,
    "prompt": "Write a function to halve a pair.",
    "code": "class Pair:\n    def __init__(self, a): self.a = a\n"
    "def _by(n): return n / 2\ndef half(p): return _by(p.a)",
    "test_imports": ["import math"],
    "test_list": ["assert math.isclose(half(Pair(313)), 156.5)", "assert set([half(Pair(2))]) == {1}"],
}


def test_every_test_of_a_problem_is_kept_however_large(imported, challenge, tmp_path):
    tests = json.dumps({"inputs": [["1", "2"], "3 " * 150_000], "outputs": [["2", "4"], "6\n" * 150_000]})
    solutions = json.dumps(["print 1", "for n in open(0).read().split(): print(2 * int(n))"])
    row = {"problem_id": 9, "question": "Double them.", "input_output": tests, "solutions": solutions}
    quiz, _ = imported("apps.jsonl", lines(row | {"difficulty": "interview", "starter_code": ""}))

    assert quiz.cases[0] == Case("9/1", "Double them.", "1\n2\n", "2\n4\n", tags={"difficulty": "interview"})
    assert (quiz.judge, quiz.scoring, quiz.blueprint.max_io_bytes) == (TokensJudge(), "task", 600_000)
    assert "The solution passes 2 of 2 cases." in challenge("check", tmp_path / "Quiz")[1]


def test_tests_that_call_a_function_by_name_become_a_check(imported, refused, challenge, tmp_path):
    tests = {"fn_name": "both", "inputs": [[1, "1"], [2.5, None]], "outputs": [[[1, "1"]], [2.5, None]]}
    method = "class Solution:\n    def both(self, a, b):"
    rows = [
        {"question": "Pair them.", "input_output": tests, "solutions": ["def both(a, b): return a, b"]},
        {
            "question": "Again.",
            "input_output": tests,
            "starter_code": method,
            "solutions": [f"{method} return b, a"],
        },
    ]
    quiz, _ = imported("a.jsonl", lines(*rows))
    printed = challenge("check", tmp_path / "Quiz")[1]

    assert ("`both`" in asked(quiz), method in asked(quiz, 1)) == (True, True)
    assert "the solution fails '2'. The check failed." in printed
    assert "The solution passes 1 of 2 cases." in printed
    by_stdin = {"question": "Echo.", "input_output": {"inputs": ["1"], "outputs": ["1"]}}
    assert "row 3: check is missing" in refused("a.jsonl", lines(*rows, by_stdin))


def test_assertions_become_a_check_and_the_model_is_shown_the_names_that_they_use(
    imported, challenge, tmp_path
):
    quiz, _ = imported("mbpp.parquet", parquet(SANITIZED))

    assert "def half(p): ...\nclass Pair:\n    def __init__(self, a): ..." in asked(quiz)
    assert not any(secret in asked(quiz) for secret in ("313", "_by", "def set"))
    assert (
        "The solution passes 1 of 1 case.\nAn empty answer passes 0"
        in challenge("check", tmp_path / "Quiz")[1]
    )
    assert "313" in asked(imported("mbpp.parquet", parquet(SANITIZED), "--visibility", "public")[0])


def test_with_no_reference_the_functions_name_is_taken_from_the_assertions(imported):
    quiz, _ = imported("a.csv", "text,test_list\nAdd.,\"['assert abs(add(1, 2)) == 3']\"")
    assert "```python\ndef add(arg1, arg2): ...\n```" in asked(quiz)


def test_mbpps_references_pass(challenge, tmp_path):
    assert challenge("import", shared_data("mbpp/mbpp.50.jsonl"), "--out", tmp_path)[0] == 0
    assert challenge("check", tmp_path) == (
        0,
        "The solution passes 50 of 50 cases.\nAn empty answer passes 0 of 50 cases.\nNo problems.\n",
    )


def test_code_contests_imports_as_published_with_a_solution_in_python_3(imported, tmp_path):
    row = {
        "name": "1_A. Half of a Number",
        "description": "Print half of it.",
        "public_tests": {"input": ["3\n"], "output": ["1\n"]},
        "generated_tests": {"input": ["4\n"], "output": ["2\n"]},
        "solutions": {"language": [1, 3], "solution": ["print(input() / 2)", "print(int(input()) // 2)"]},
        "cf_contest_id": 1,
        "cf_tags": ["math"],
        "time_limit": {"seconds": 2, "nanos": 0},
    }
    challenge, _ = imported("contests.jsonl", lines(row))
    assert [case.expected for case in challenge.cases] == ["1\n", "2\n"]
    assert "// 2" in (tmp_path / "Quiz/solutions.jsonl").read_text()
