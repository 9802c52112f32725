import gzip
import os
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from runstone.cli.records.cases import count_cases, mean_score, told_apart
from runstone.cli.records.results_file import read_results
from runstone.engine.domain.ranking.pairing import CaseResult
from runstone.engine.errors import InvalidInput
from tests.harness.commands import compare, record, runstone

CLEAN = [CaseResult("007", "007", Fraction(175, 2), True), CaseResult("b", "b", 0, False)]
WRITE = "printf 'id,passed\\na,true\\nb,false\\n' > results.csv"


def read(name, content, max_score=None):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_results(Path(name), max_score)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "id,passed,score\n007,true,87.5\nb,false,0\n"),
        ("r.CSV", "\ufeffNightly run\r\n\r\nCase ID;Passed;Score\r\n007;TRUE;87,5\r\n;;\r\nb;FALSE;0\r\n"),
        ("r.tsv", "name\tstatus\tscore\n007\tPASS\t87.5%\nc\tskipped\t\nb\terror\t\n"),
        ("r.json", '{"cases": [{"id": "007", "passed": 1, "score": 87.5}, {"id": "b", "passed": 0}]}'),
        (
            "r.jsonl.gz",
            gzip.compress(b'{"task_id":"007","passed":true,"score":87.5}\n\n{"task_id":"b","score":0}'),
        ),
    ],
    ids=["clean", "spreadsheet", "words", "document", "gzipped"],
)
def test_a_file_as_people_save_it_gives_the_clean_result(name, content):
    assert read(name, content) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,passed\n", "holds no results"),
        ("id,pased\na,true\n", "'passed' or 'score'"),
        ("id,passed\na,true\nb,maybe\n", "row 3: 'passed' must be"),
        ("id,passed\na,true\nb,\n", "row 3: there is no verdict"),
        ("id,passed\na,true\n,true\n", "row 3: 'id' is empty"),
        ("id,passed\na,skipped\n", "was skipped"),
        ("id,score\na,101\n", "row 2: the score 101 is outside"),
        ("id,score\na,NaN\n", "row 2: 'score' must be a number"),
        ("id,score\na,1\nb,0.5\n", "--max-score"),
        ("id,score\na,10\nb,20\nTotal,30\n", "row 4: 'Total' may be a summary"),
    ],
)
def test_a_file_that_could_give_a_wrong_score_is_refused_with_the_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read("r.csv", content)


def test_scores_are_scaled_and_repeats_of_a_case_weigh_as_one():
    cases = read("r.csv", "id,task,score\na,t,1\na,t,0\na,t,0.5\nb,t,1\n", Decimal(1))

    assert {case.task_id for case in cases} == {"t"}
    assert (mean_score(cases), count_cases(cases).passed, count_cases(cases).total) == (75, 1, 2)


@pytest.mark.parametrize("writer", ["harness", "check"])
def test_results_give_the_score_but_not_the_verdict(writer):
    commands = {"harness": "true", "check": "false"}
    commands[writer] = f"{WRITE}; {commands[writer]}"
    outcome = record("run", "--results", "results.csv", **commands)

    assert (outcome.code, outcome.json["score"], outcome.json["cases"]) == (1, 50, {"total": 2, "passed": 1})


def test_results_left_by_another_run_are_never_taken():
    runstone("run", "--command", "true", "--label", "first")
    runstone("run", "--command", WRITE)
    later = runstone("evaluate", "--run", "first", "--command", "true", "--results", "results.csv")
    os.utime("results.csv", (0, 0))
    crashed = runstone("evaluate", "--command", "false", "--results", "results.csv", "--json")
    earlier = runstone("evaluate", "--command", "true", "--results", "results.csv")

    assert (later.code, earlier.code) == (2, 2)
    assert "may be a later run's" in later.stderr
    assert "older than the run" in earlier.stderr
    assert (crashed.json["score"], crashed.json["cases"]) == (0, None)


def gate(header, baseline, candidate):
    for label, rows in (("old", baseline), ("new", candidate)):
        Path("graded").write_text("\n".join([header, *rows.split()]))
        record(label, "--results", "results.csv", check="cp graded results.csv")
    return compare("--json")


def test_ids_that_start_again_in_each_task_are_different_cases():
    outcome = gate("task,id,passed", "x,0,1 y,0,1 z,0,1 x,1,0", "x,0,0 y,0,0 z,0,1 x,1,1")

    assert (outcome.code, outcome.json["delta"]) == (1, -25)
    assert [change["case_id"] for change in outcome.json["cases"]["regressions"]] == ["x/0", "y/0"]


def test_cases_pair_by_task_even_where_only_one_side_shares_an_id():
    both = [CaseResult("0", task, 100, True) for task in "xy"]
    assert [[case.case_id for case in side] for side in told_apart(both, both[1:])] == [
        ["x/0", "y/0"],
        ["y/0"],
    ]


@pytest.mark.parametrize(
    ("column", "score"),
    [("task", 75), ("Suite Name", 75), ("classname", 75), ("name", 75), ("epoch", 50), ("model_output", 50)],
)
def test_a_columns_name_says_whether_equal_ids_are_repeats(column, score):
    assert mean_score(read("r.csv", f"{column},id,passed\nx,0,1\ny,0,1\nz,0,1\nx,1,0")) == score


def test_equal_ids_that_an_unknown_column_tells_apart_are_refused_where_the_score_depends_on_it():
    with pytest.raises(InvalidInput, match=r"row 2 and r\.csv row 3 have the same id, and 'shelf' tells"):
        read("r.csv", "shelf,id,passed\nx,0,1\ny,0,1\nx,1,0")
    assert mean_score(read("r.csv", "shelf,id,passed\nx,0,1\ny,0,1\nx,1,0\ny,1,1")) == 75


def test_a_recorded_score_that_merged_equal_ids_must_be_evaluated_again():
    gate("task,id,passed", "x,0,1 y,0,0", "x,0,1 y,0,1")
    for path in Path(".runstone/runs").glob("*/evaluations/*/evaluation.json"):
        path.write_text(path.read_text().replace('"total": 2', '"total": 1'))

    outcome = compare()
    assert (outcome.code, "took equal ids of different tasks as one case" in outcome.stderr) == (2, True)
