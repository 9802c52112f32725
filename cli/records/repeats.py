"""Whether rows with equal ids are repeats of one case, or different cases whose ids start again."""

from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from runstone.cli.records.cases import joined
from runstone.engine.authoring.rows import FileRow
from runstone.engine.domain.ranking.pairing import CaseResult
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.text import without_surrogates

# A column is known by any word of its name, so `suite_name` is a part and `latency_ms` a measure.
_PARTS = {
    *("suite", "dataset", "benchmark", "subset", "split", "subject", "category", "topic", "domain"),
    *("section", "group", "task", "problem", "file", "filename", "path", "module", "package", "class"),
    *("classname", "test", "case", "name", "language", "lang", "model", "provider"),
}
_REPEATS = {"repeat", "repetition", "epoch", "attempt", "trial", "try", "run", "seed", "sample", "iteration"}
_MEASURES = {
    *("time", "timestamp", "date", "at", "duration", "latency", "elapsed", "seconds", "ms", "tokens", "cost"),
    *("output", "answer", "response", "reply", "completion", "prediction", "actual", "error", "message"),
    *("reason", "explanation", "stdout", "stderr", "log", "note", "notes"),
}


def identified(
    cases: list[CaseResult], rows: list[FileRow], columns_read: Collection[str | None]
) -> list[CaseResult]:
    """The cases, with ids that are equal only for repeats. `rows` are theirs, in the same order."""
    others = dict.fromkeys(name for row in rows for name in row.fields if name not in columns_read)
    columns = [name for name in others if not _is(name, _MEASURES | _REPEATS)]
    groups = _equal_ids(cases, rows)
    if parts := [name for name in columns if _is(name, _PARTS) and _differs_within(groups, name)]:
        cases = [
            replace(case, case_id=name, task_id=name if case.task_id == case.case_id else case.task_id)
            for case, row in zip(cases, rows, strict=True)
            for name in [joined(*(_cell(row, part) for part in parts), case.case_id)]
        ]
        groups = _equal_ids(cases, rows)
    # Groups of one size give the same mean, whichever they are.
    if len(set(map(len, groups))) > 1 and not _are_numbered(groups, [n for n in others if _is(n, _REPEATS)]):
        for column in columns:
            if _differs_within(groups, column):
                first, *_, last = next(group for group in groups if _differs_within([group], column))
                raise InvalidInput(
                    f"{first.place} and {last.place} have the same id, and {quoted(column)} tells such rows "
                    "apart. Name that column 'suite' if they are different cases, or else 'repeat'."
                )
    return cases


def _is(column: str, kind: set[str]) -> bool:
    return not kind.isdisjoint(column.split("_"))


def _equal_ids(cases: list[CaseResult], rows: list[FileRow]) -> list[list[FileRow]]:
    groups = defaultdict(list)
    for case, row in zip(cases, rows, strict=True):
        groups[case.task_id, case.case_id].append(row)
    return list(groups.values())


def _differs_within(groups: list[list[FileRow]], column: str) -> bool:
    return any(len(group) > 1 and len({_cell(row, column) for row in group}) > 1 for group in groups)


def _are_numbered(groups: list[list[FileRow]], columns: list[str]) -> bool:
    return all(
        len({tuple(_cell(row, c) for c in columns) for row in group}) == len(group) for group in groups
    )


def _cell(row: FileRow, column: str) -> str:
    return without_surrogates(str(row.fields.get(column, ""))).strip()
