import shutil

import pytest

from runstone.engine.authoring.folder import read_folder
from runstone.engine.domain.case import Case
from runstone.engine.judging.judges import ExactJudge, TokensJudge
from tests.authoring.folders import write

PACKAGE = {
    "problem.yaml": "name: Halve It\nlimits:\n  time_limit: 1.5\n  memory: 256\n",
    "problem_statement/problem.en.tex": "Print half of $n$.",
    "data/sample/1.in": "4\r\n",
    "data/sample/1.ans": "2\r\n",
    "data/secret/odd/01.in": "313\n",
    "data/secret/odd/01.ans": "156.5\n",
    "data/secret/huge.in": " " * 200_000 + "2",
    "data/secret/huge.ans": "1\n",
    "input_validators/validate.py": "",
    "submissions/accepted/half.py": "print(float(input()) / 2)\n",
}
VALIDATOR = """\
import sys
if float(sys.stdin.read() or 0) == float(open(sys.argv[2]).read()) and sys.argv[4:] == ["strict"]:
    sys.exit(42)
open(sys.argv[3] + "judgemessage.txt", "w").write("Not half.")
sys.exit(43)
"""


@pytest.fixture
def imported(challenge, tmp_path):
    return lambda files: challenge(
        "import", write(tmp_path / "half", PACKAGE | files), "--out", tmp_path / "out"
    )


def test_samples_are_public_secrets_private_and_the_rest_is_named(imported, tmp_path):
    _, printed = imported({})
    half = read_folder(tmp_path / "out")
    assert half.cases == (
        Case("sample/1", None, "4\n", "2\n", visibility="public"),
        Case("secret/huge", None, " " * 200_000 + "2", "1\n"),
        Case("secret/odd/01", None, "313\n", "156.5\n"),
    )
    assert (half.title, half.scoring, half.blueprint.timeout_seconds) == ("Halve It", "task", 2)
    assert half.instructions.startswith("Print half of $n$.\n\nSample input:\n```\n4\n")
    assert "313" not in half.instructions
    assert half.blueprint.max_io_bytes == 200_001
    assert not half.allow_local_execution
    for left_out in ("input_validators", "memory", "1.5 s became 2 s"):
        assert left_out in printed


def test_a_zipped_package_gives_the_same_challenge(challenge, imported, tmp_path):
    imported({})
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "half")
    challenge("import", archive, "--out", tmp_path / "zipped", "--slug", "out")
    assert read_folder(tmp_path / "zipped") == read_folder(tmp_path / "out")


@pytest.mark.parametrize(
    ("files", "judge"),
    [
        ({}, TokensJudge(case_sensitive=False)),
        (
            {"problem.yaml": "validator_flags: case_sensitive float_tolerance 1e-6"},
            TokensJudge(True, 1e-6, 1e-6),
        ),
        ({"problem.yaml": "validator_flags: space_change_sensitive"}, ExactJudge(case_sensitive=False)),
        (
            {"data/testdata.yaml": "output_validator_flags: float_absolute_tolerance 0.5"},
            TokensJudge(False, 0.5),
        ),
        ({"data/test_group.yaml": "output_validator_args: [case_sensitive]"}, TokensJudge()),
        ({"data/secret/test_group.yaml": "output_validator_args: [case_sensitive]"}, TokensJudge()),
    ],
)
def test_comparison_flags_are_kept(imported, tmp_path, files, judge):
    imported(files)
    assert read_folder(tmp_path / "out").judge == judge


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"problem.yaml": "validation: custom interactive"}, "interactive problems cannot"),
        (
            {"problem.yaml": "validation: custom", "output_validators/v/v.cpp": ""},
            "own output validator (v.cpp)",
        ),
        (
            {
                "data/secret/odd/testdata.yaml": "output_validator_flags: case_sensitive",
                "data/secret/2.in": "2",
                "data/secret/2.ans": "1",
            },
            "different comparison flags",
        ),
        (
            {"problem.yaml": "problem_format_version: 2023-07-draft", "output_validators/v.cpp": ""},
            "own output validator (v.cpp)",
        ),
        ({"data/secret/2.in": "1"}, "data/secret/2.in: it has no .ans file"),
    ],
)
def test_a_package_that_would_be_judged_wrongly_is_refused(imported, files, message):
    code, printed = imported(files)
    assert (code, message in printed) == (2, True), printed


def test_a_python_output_validator_judges_in_the_sandbox(challenge, imported, tmp_path):
    imported(
        {
            "problem.yaml": "validation: custom\nvalidator_flags: strict",
            "output_validators/v/v.py": VALIDATOR,
            "submissions/accepted/half.py": "print(float(int(input()) // 2))\n",
        }
    )
    code, report = challenge("check", tmp_path / "out", "--json")
    assert (code, report["trial"]) == (
        1,
        {
            "solution_tried": 3,
            "solution_passed": 2,
            "expected_tried": 0,
            "expected_passed": 0,
            "untried": 0,
            "empty_answer_passes": [],
            "tasks": [],
            "packages": [],
        },
    )
    assert report["problems"] == [
        {"place": "cases.jsonl row 3", "message": "the solution fails 'secret/odd/01'. Not half."}
    ]


def test_a_link_out_of_the_package_is_not_followed(imported, tmp_path):
    write(tmp_path, {"mine.txt": "mine", "half/data/sample/2.ans": "1"})
    (tmp_path / "half/data/sample/2.in").symlink_to(tmp_path / "mine.txt")
    code, printed = imported({})
    assert (code, "links to outside the package" in printed) == (2, True)
