"""An evaluation's per-case results. They have a file of their own, so that listing records stays quick."""

import json
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runstone.cli.records import store
from runstone.cli.records.files import write_atomically
from runstone.cli.records.formats import FORMAT, Evaluation, RecordedCounts
from runstone.engine.domain.ranking.pairing import CaseResult


class _StoredCase(msgspec.Struct, gc=False):
    id: str
    task: str
    exact_score: str
    passed: bool


class _StoredCases(msgspec.Struct):
    format: int
    cases: list[_StoredCase]


def save_cases(evaluation: Evaluation, cases: list[CaseResult]) -> None:
    stored = [_StoredCase(case.case_id, str(case.task_id), str(case.score), case.passed) for case in cases]
    write_atomically(_path(evaluation), msgspec.json.encode(_StoredCases(FORMAT, stored)))


def load_cases(evaluation: Evaluation) -> list[CaseResult] | None:
    if evaluation.cases is None:
        return None
    stored, fraction = store.read(_path(evaluation), _StoredCases).cases, cache(Fraction)
    return [CaseResult(case.id, case.task, fraction(case.exact_score), case.passed) for case in stored]


def told_apart(*sides: list[CaseResult]) -> list[list[CaseResult]]:
    """Where one id stands under two tasks, ids are counted within tasks: every id becomes TASK/ID."""
    tasks_of = defaultdict(set)
    for case in chain(*sides):
        if case.task_id != case.case_id:
            tasks_of[case.case_id].add(case.task_id)
    if not any(len(tasks) > 1 for tasks in tasks_of.values()) and not any(map(_shares_an_id, sides)):
        return list(sides)
    return [[replace(case, case_id=joined(str(case.task_id), case.case_id)) for case in s] for s in sides]


def joined(*names: str) -> str:
    """Names joined so that different names never give the same text."""
    return "/".join(json.dumps(name, ensure_ascii=False) if "/" in name else name for name in names)


def _shares_an_id(cases: list[CaseResult]) -> bool:
    return len({(case.task_id, case.case_id) for case in cases}) > len({case.case_id for case in cases})


def count_cases(cases: list[CaseResult]) -> RecordedCounts:
    """A repeated case passes only if it passes every time."""
    verdicts = [all(case.passed for case in repeats) for repeats in _repeats(cases)]
    return RecordedCounts(total=len(verdicts), passed=sum(verdicts))


def mean_score(cases: list[CaseResult]) -> Fraction:
    """Every case weighs the same, however often it was repeated."""
    means = [Fraction(sum(case.score for case in repeats), len(repeats)) for repeats in _repeats(cases)]
    return Fraction(sum(means), len(means))


def _repeats(cases: list[CaseResult]) -> Iterable[list[CaseResult]]:
    by_id = defaultdict(list)
    for case in cases:
        by_id[case.task_id, case.case_id].append(case)
    return by_id.values()


def _path(evaluation: Evaluation) -> Path:
    return store.path_of(evaluation).with_name("cases.json")
