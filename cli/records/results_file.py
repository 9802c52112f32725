"""Per-case results, from whatever table or JSON a team's check writes."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from runstone.cli.records.inspect_log import logged_results, open_log
from runstone.cli.records.numbers import parse_number
from runstone.cli.records.repeats import identified
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import FileRow, read_rows, text_in
from runstone.engine.domain.ranking.pairing import CaseResult
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.text import without_surrogates

# Where a file has several names of one kind, the first here is taken.
_ID_COLUMNS = ("case_id", "id", "case", "sample_id", "test", "name", "task_id", "task")
_TASK_COLUMNS = ("task_id", "task", "group")
_VERDICT_COLUMNS = (
    "passed",
    "pass",
    "correct",
    "is_correct",
    "success",
    "verdict",
    "outcome",
    "result",
    "status",
)
_SCORE_COLUMNS = ("score", "points")

_VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass", "passed", "correct", "ok", "success"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "fail", "failed", "incorrect", "failure"), False),
    **dict.fromkeys(("error", "timeout"), False),
}
_SKIPPED = ("skip", "skipped")
_SUMMARIES = ("total", "sum", "average", "mean")


def read_results(path: Path, max_score: Decimal | None) -> list[CaseResult]:
    if log := open_log(path):
        return logged_results(log, path.name, max_score)
    problems = Problems()
    rows = list(read_rows(path, {*_ID_COLUMNS, *_TASK_COLUMNS, *_VERDICT_COLUMNS, *_SCORE_COLUMNS}, problems))
    if not rows:
        problems.refuse_if_any()
        raise InvalidInput(f"{path.name} holds no results.")
    reader = _CaseReader(path, rows, max_score)
    cases, scored_rows = [], []
    for row in rows:
        with problems.at(row.place):
            if case := reader.case_in(row):
                cases.append(case)
                scored_rows.append(row)
                if row is rows[-1] and case.case_id.lower() in _SUMMARIES and not reader.verdict_in(row):
                    raise InvalidInput(
                        f"{quoted(case.case_id)} may be a summary; remove it or give it a verdict"
                    )
    problems.refuse_if_any()
    if not cases:
        raise InvalidInput(f"Every case in {path.name} was skipped.")
    if max_score is None and 0 < max(reader.plain_scores, default=0) <= 1:
        raise InvalidInput(
            f"No score in {path.name} is over 1, so full marks could be 1 or 100. Say which with --max-score."
        )
    return identified(cases, scored_rows, reader.columns_read)


class _CaseReader:
    def __init__(self, path: Path, rows: list[FileRow], max_score: Decimal | None) -> None:
        columns = {name for row in rows for name in row.fields}
        self._id = _first(_ID_COLUMNS, columns)
        self._task = _first(_TASK_COLUMNS, columns)
        self._verdict = _first(_VERDICT_COLUMNS, columns)
        self._score = _first(_SCORE_COLUMNS, columns)
        if not (self._id and (self._verdict or self._score)):
            found = quoted(", ".join(sorted(columns)))
            raise InvalidInput(f"{path.name} needs the column 'id', and 'passed' or 'score'. It has {found}.")
        self.columns_read = {self._id, self._task, *_VERDICT_COLUMNS, *_SCORE_COLUMNS}
        self._full_marks = max_score or Decimal(100)
        self.plain_scores: set[Decimal] = set()

    def case_in(self, row: FileRow) -> CaseResult | None:
        """None for a skipped case."""
        case_id, word, score_text = _cell(row, self._id), self.verdict_in(row), _cell(row, self._score)
        if not case_id:
            raise InvalidInput(f"'{self._id}' is empty")
        if word in _SKIPPED:
            return None
        if not (word or score_text):
            raise InvalidInput("there is no verdict or score")
        if word and word not in _VERDICTS:
            raise InvalidInput(f"'{self._verdict}' must be true, false or skipped, not {quoted(word)}")
        score = self._points(score_text) if score_text else 100 * _VERDICTS[word]
        passed = _VERDICTS[word] if word else score == 100
        return CaseResult(case_id, _cell(row, self._task) or case_id, score, passed)

    def verdict_in(self, row: FileRow) -> str:
        return _cell(row, self._verdict).lower()

    def _points(self, text: str) -> Fraction:
        percent = text.endswith("%")
        full_marks = Decimal(100) if percent else self._full_marks
        # Below 1,000 a comma can only be a decimal mark.
        digits = text.removesuffix("%").replace(",", "." if full_marks < 1000 else ",")
        number = parse_number(digits, f"'{self._score}'")
        if not 0 <= number <= full_marks:
            raise InvalidInput(
                f"the score {text} is outside 0 to {full_marks:f}; --max-score sets full marks"
            )
        if not percent:
            self.plain_scores.add(number)
        return Fraction(number) * 100 / Fraction(full_marks)


def _first(names: Iterable[str], columns: set[str]) -> str | None:
    return next(filter(columns.__contains__, names), None)


def _cell(row: FileRow, column: str | None) -> str:
    return without_surrogates(text_in(row, column) or "").strip()
