from pathlib import Path

from tests.authoring.folders import MANIFEST, lines, write

PROGRAMS = f'solution = "solution.py"\n{MANIFEST}[blueprint]\nsandbox_type = "python"\n'
ECHO = {
    "challenge.toml": PROGRAMS,
    "cases.jsonl": lines(
        *({"id": n, "prompt": "Echo.", "input": text, "expected": text} for n, text in enumerate(["a", ""]))
    ),
    "solution.py": "print(open(0).read())",
}


def test_every_problem_is_reported_at_once_with_its_file_and_row(challenge, tmp_path):
    manifest = MANIFEST.replace('"quiz"', '"My Quiz"').replace("title", "titel")
    write(
        tmp_path, {"challenge.toml": manifest, "cases.csv": "id,promt,expected\n1,a,b\n1,c,d\n3,e,\n4,f,g,h"}
    )
    code, report = challenge("check", tmp_path, "--json")
    places = sorted(problem["place"] for problem in report["problems"])
    assert (code, places) == (1, [*(f"cases.csv row {n}" for n in (2, 3, 4, 5)), *["challenge.toml"] * 3])


def test_a_solution_and_an_empty_program_run_in_the_sandbox(challenge, tmp_path):
    assert challenge("check", write(tmp_path, ECHO)) == (
        0,
        "The solution passes 2 of 2 cases.\nAn empty answer passes 1 of 2 cases: 1\nNo problems.\n",
    )


def test_without_a_sandbox_the_check_fails_unless_told_not_to_run(challenge, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "RUNSTONE_HOME", str(write(tmp_path, {"runstone.toml": "[sandbox]\nenabled = false", **ECHO}))
    )
    code, printed = challenge("check", tmp_path)
    assert (code, "needs a sandbox" in printed) == (1, True)
    assert challenge("check", tmp_path, "--no-run") == (
        0,
        "No answer was tried: --no-run was given.\nNo problems.\n",
    )


def test_a_wrong_or_stray_reference_answer_is_a_problem(challenge, tmp_path):
    files = {"cases.csv": "id,prompt,expected\n1,a,b\n2,c,d\n3,e,f", "right.csv": "id,answer\n1,b\n2,x\n9,y"}
    code, printed = challenge(
        "check", write(tmp_path, {"challenge.toml": f'solution = "right.csv"\n{MANIFEST}', **files})
    )
    assert code == 1
    assert "right.csv: there is no case '9'" in printed
    assert "cases.csv row 3: the solution fails '2'. Line 1: expected 'd', got 'x'." in printed
    assert "passes 1 of 2 cases.\nThe expected answer passes 1 of 1 case." in printed


def test_a_challenge_that_an_empty_answer_solves_fails_the_check(challenge, tmp_path):
    write(
        tmp_path,
        {
            "challenge.toml": PROGRAMS,
            "solution.py": "",
            "cases.jsonl": lines({"id": 1, "prompt": "a", "expected": ""}),
        },
    )
    code, printed = challenge("check", tmp_path)
    assert (code, "an empty answer passes every case" in printed) == (1, True)


def test_a_folder_that_is_no_challenge_is_a_wrong_call(challenge, tmp_path):
    assert challenge("check", tmp_path)[0] == 2


def test_the_example_program_challenge_is_solved_by_its_own_solution(challenge):
    code, printed = challenge("check", Path(__file__).parents[2] / "examples/sort-numbers")
    assert (code, "The solution passes 8 of 8 cases." in printed) == (0, True)
