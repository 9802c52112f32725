"""A comparison for the terminal, for a pull request (Markdown) and for a CI server (JUnit XML)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runstone.cli.output import printable
from runstone.cli.records import usage
from runstone.cli.records.formats import GateRecord, GateSide
from runstone.cli.records.wording import interval, revision
from runstone.engine.domain.ranking.pairing import CaseChange, Pairing
from runstone.engine.wording import counted

_TERMINAL_ROWS = 20
_MARKDOWN_ROWS = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@!]")
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def as_text(comparison: GateRecord) -> str:
    lines = []
    for title, changes in _changes(comparison.cases):
        lines.append(f"{title} ({len(changes):,})")
        lines += [f"  {_one_line(case.case_id)}: {_movement(case)}" for case in changes[:_TERMINAL_ROWS]]
        lines += [*(f"  {line}" for line in _rest(changes, _TERMINAL_ROWS)), ""]
    for role, side in _sides(comparison):
        name = f"{side.label} ({side.run_id})" if side.label else side.run_id
        lines.append(f"{role:<10} {side.score:>8f}  {_verdict(side.passed)}  {name}")
    lines += [*_paired_summary(comparison.cases), *_usage(comparison), ""]
    lines += [f"{'ok' if item.met else 'FAIL':<5} {_one_line(item.detail)}" for item in comparison.conditions]
    lines += [f"{'note':<5} {_one_line(warning)}" for warning in comparison.warnings]
    return "\n".join([*lines, "", f"Gate {_verdict(comparison.passed)}."])


def as_markdown(comparison: GateRecord) -> str:
    sides = (
        (role, side.label or side.run_id, revision(side.git), _verdict(side.passed), f"{side.score:f}")
        for role, side in _sides(comparison)
    )
    findings = [
        *(
            f"- {'Met' if item.met else '**Not met**'}: {_escaped(item.detail)}"
            for item in comparison.conditions
        ),
        *(f"- Note: {_escaped(warning)}" for warning in comparison.warnings),
    ]
    blocks = [
        f"## Runstone gate {_verdict(comparison.passed)}",
        _table(("", "Run", "Revision", "Verdict", "Score"), sides),
        "\n".join(findings),
        *_paired_summary(comparison.cases),
        *map(_escaped, _usage(comparison)),
    ]
    for title, changes in _changes(comparison.cases):
        rows = ((case.case_id, _movement(case)) for case in changes[:_MARKDOWN_ROWS])
        blocks += [f"### {title} ({len(changes):,})", _table(("Case", "Change"), rows)]
        blocks += _rest(changes, _MARKDOWN_ROWS)
    return "\n\n".join(blocks) + "\n"


def as_junit(comparison: GateRecord) -> str:
    """Holds a failure exactly when the gate failed, so that a CI server agrees with the exit code."""
    root = Element("testsuites", name="runstone")
    gate = SubElement(root, "testsuite", name="runstone.gate")
    for condition in comparison.conditions:
        _add_test(gate, condition.name, condition.detail, failed=not condition.met)
    if comparison.warnings:
        SubElement(gate, "system-out").text = "\n".join(map(_one_line, comparison.warnings))
    for title, changes in _changes(comparison.cases):
        suite = SubElement(root, "testsuite", name=f"runstone.{title.lower()}")
        for case in changes:
            _add_test(
                suite, case.case_id, _movement(case), failed=title == "Regressions" and not comparison.passed
            )
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _add_test(suite: Element, name: str, detail: str, *, failed: bool) -> None:
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=_one_line(name))
    text = _one_line(detail)
    (SubElement(test, "failure", message=text) if failed else SubElement(test, "system-out")).text = text


def _sides(comparison: GateRecord) -> Iterable[tuple[str, GateSide]]:
    return ("Baseline", comparison.baseline), ("Candidate", comparison.candidate)


def _changes(pairing: Pairing | None) -> Iterator[tuple[str, Sequence[CaseChange]]]:
    if pairing and pairing.regressions:
        yield "Regressions", pairing.regressions
    if pairing and pairing.improvements:
        yield "Improvements", pairing.improvements


def _paired_summary(pairing: Pairing | None) -> Iterator[str]:
    if pairing and (difference := pairing.difference):
        cases = counted(pairing.paired_cases, "case")
        yield f"Paired over {cases}: {difference.mean:+.2f} points, {interval(difference)}."


def _usage(comparison: GateRecord) -> Iterator[str]:
    return usage.changes(comparison.baseline.usage, comparison.candidate.usage)


def _rest(changes: Sequence[CaseChange], shown: int) -> Iterator[str]:
    if len(changes) > shown:
        yield f"The comparison's JSON lists {len(changes) - shown:,} more."


def _movement(case: CaseChange) -> str:
    before = _standing(case.baseline_pass_rate, case.baseline_score)
    return f"{before} → {_standing(case.candidate_pass_rate, case.candidate_score)}"


def _standing(pass_rate: float, score: float) -> str:
    verdict = _verdict(pass_rate == 1) if pass_rate in (0, 1) else f"{pass_rate:.0%} passed"
    return verdict if score == pass_rate * 100 else f"{verdict} ({score:g})"


def _verdict(passed: bool) -> str:
    return "passed" if passed else "failed"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join(f"| {' | '.join(map(_escaped, cells))} |" for cells in lines)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text).replace("\n", "\\n"))
