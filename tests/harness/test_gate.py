import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.harness.commands import compare, record, record_cases, runstone


def unmet(outcome):
    return [condition["name"] for condition in outcome.json["conditions"] if not condition["met"]]


def test_the_exit_code_is_the_verdict_and_score_replaces_only_the_number():
    outcomes = [
        record("run"),
        runstone("evaluate", "--command", "exit 7", "--json"),
        runstone("evaluate", "--command", "exit 7", "--score", "90", "--json"),
        runstone("evaluate", "--command", "sleep 60", "--timeout", "0.1", "--json"),
    ]

    verdicts = [(outcome.code, outcome.json["passed"], outcome.json["score"]) for outcome in outcomes]
    assert verdicts == [(0, True, 100), (1, False, 0), (1, False, 90), (1, False, 0)]


def test_a_check_takes_the_latest_run_or_the_one_named_by_id_or_label():
    harness = 'echo {0}; echo {0} > "$RUNSTONE_OUTPUT_DIR/answer"'
    ids = [
        runstone("run", "--command", harness.format(number), "--label", label, "--json").json["id"]
        for number, label in enumerate(["same", "same", "other"])
    ]
    check = ("evaluate", "--command", 'cat "$RUNSTONE_RUN_STDOUT" "$RUNSTONE_OUTPUT_DIR/answer"')

    assert runstone(*check).stdout == "2\n2\n"
    assert runstone(*check, "--run", "same").stdout == "1\n1\n"
    assert runstone(*check, "--run", ids[0]).stdout == "0\n0\n"
    assert runstone(*check, "--run", "../runs").code == 2


@pytest.mark.parametrize("score", ["nan", "100.01", "1e999999999"])
def test_a_score_that_is_no_score_is_refused(score):
    outcome = runstone("evaluate", "--command", "true", "--score", score)

    assert outcome.code == 2
    assert "--score must be" in outcome.stderr


def test_the_delta_is_exact():
    record("old", "--score", "0.1")
    record("new", "--score", "0.3")
    met = compare("--min-delta", "0.2", "--json")

    assert (met.code, met.json["delta"]) == (0, 0.2)
    assert json.loads(Path(f".runstone/comparisons/{met.json['id']}.json").read_text()) == met.json
    assert compare("--min-delta", "0.2000000000000000000000000000000001").code == 1


def test_a_mean_of_cases_is_not_rounded_before_the_gate():
    record_cases("old", {f"c{number}": number < 2 for number in range(3)})
    record_cases("new", {f"c{number}": number < 1 for number in range(3)})

    assert compare("--min-delta", "-33.33334").code == 0
    assert compare("--min-delta", "-33.33333").code == 1


def test_the_check_alone_says_whether_a_candidate_passes_and_a_failed_harness_is_named():
    record("old")
    record("new", harness="exit 3")
    outcome = compare()

    assert outcome.code == 0
    assert "The candidate's harness" in outcome.stdout


def test_a_failing_candidate_fails_the_gate_whatever_its_score():
    record("old", "--score", "10")
    record("new", "--score", "99", check="false")
    outcome = compare("--json")

    assert (outcome.code, unmet(outcome)) == (1, ["candidate_passes"])


def test_an_earlier_run_or_check_never_stands_in_for_one_without_a_score():
    record("old")
    record("new")
    runstone("evaluate", "--command", "kill -TERM $PPID; sleep 60")
    interrupted = compare()
    runstone("run", "--command", "true", "--label", "new")
    unevaluated = compare()

    assert (interrupted.code, unevaluated.code) == (2, 2)
    assert "interrupted by SIGTERM" in interrupted.stderr
    assert "has not been evaluated" in unevaluated.stderr


def test_a_comparison_says_when_the_files_or_checks_differed():
    Path("CHALLENGE.md").write_text("Sort.")
    record("old")
    Path("CHALLENGE.md").write_text("Reverse.")
    record("new", harness="mkdir eval; echo [] > eval/examples.json", check=":")

    assert compare("--json").json["warnings"] == [
        "The challenge files differed between the two runs: CHALLENGE.md.",
        "The check commands differed: 'true' and ':'.",
        "The challenge files changed between the candidate's run and its check: eval/examples.json.",
    ]


def test_dropping_a_case_is_named_and_can_fail_the_gate():
    record_cases("old", {"easy": True, "hard": False})
    record_cases("new", {"easy": True})

    assert unmet(compare("--require-all-cases", "--json")) == ["no_missing_cases"]
    warned = compare()
    assert (warned.code, "1 only in the baseline" in warned.stdout) == (0, True)


def test_the_significance_gate_tells_a_real_change_from_chance():
    for label, passes in [("old", 20), ("new", 22), ("best", 35)]:
        record_cases(label, {f"c{number}": number < passes for number in range(40)})

    def code(baseline, candidate, wanted):
        sides = ("--baseline", baseline, "--candidate", candidate)
        return runstone("compare", *sides, "--min-delta", "-100", "--significance", wanted).code

    assert (code("old", "new", "better"), code("old", "best", "better")) == (1, 0)
    assert (code("new", "old", "not-worse"), code("best", "old", "not-worse")) == (0, 1)


def test_significance_without_cases_is_a_wrong_call():
    record("old")
    outcome = runstone("compare", "--baseline", "old", "--candidate", "old", "--significance", "better")

    assert outcome.code == 2
    assert "--results" in outcome.stderr


def test_reports_put_regressions_first_and_keep_case_names_as_text():
    odd = "a|b <img src=x> [link](x) `code`\x1b[2J\n# z"
    record_cases("old", {"mended": False, odd: True, "broken": True})
    record_cases("new", {"mended": True, odd: False, "broken": False})
    outcome = compare("--markdown", "reports/gate.md", "--junit", "reports/gate.xml")
    page = MarkdownIt("commonmark").enable("table").render(Path("reports/gate.md").read_text())
    junit = ElementTree.parse("reports/gate.xml").getroot()

    assert outcome.code == 1
    assert outcome.stdout.startswith("Regressions (2)")
    assert "95% interval" in outcome.stdout
    assert "\x1b" not in outcome.stdout
    assert page.index("broken") < page.index("mended")
    assert r"<td>a|b &lt;img src=x&gt; [link](x) `code`\x1b[2J\n# z</td>" in page
    failed = [test.get("name")[:3] for test in junit.findall(".//testcase[failure]")]
    assert (failed, junit.get("failures")) == (["min", "a|b", "bro"], "3")

    assert compare("--min-delta", "-50", "--junit", "reports/gate.xml").code == 0
    assert ElementTree.parse("reports/gate.xml").find(".//failure") is None


def test_records_lists_what_it_can_and_names_what_it_cannot_read():
    record("old", "--score", "61.5")
    runstone("compare", "--baseline", "old", "--candidate", "old")
    for name, content in [("run_f1", "{"), ("run_f2", '{"format": 2}')]:
        Path(".runstone/runs", name).mkdir()
        Path(".runstone/runs", name, "run.json").write_text(content)
    listing = runstone("records")

    assert listing.code == 0
    assert all(word in listing.stdout for word in ("old", "61.5", "cmp_"))
    assert "run_f1/run.json is damaged" in listing.stderr
    assert "run_f2/run.json was written by a newer Runstone" in listing.stderr


def test_records_of_the_first_format_stay_readable_in_any_folder():
    shutil.copytree(Path(__file__).parents[1] / "released" / "records_with_cases", ".runstone")
    (stored,) = runstone("records", "--json").json["comparisons"]
    fresh = compare("--json").json

    assert stored["delta"] == fresh["delta"] == 33.3333
    assert stored["cases"]["improvements"] == fresh["cases"]["improvements"] != []
