"""Answers made elsewhere, by case id."""

from pathlib import Path

from runstone.engine.authoring.cells import as_text, unpacked
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import FileRow, read_rows, text_in
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.text import with_lf, without_surrogates

_ID_COLUMNS = ("case_id", "task_id", "id", "question_id", "problem_id", "sample_id")
_ANSWER_COLUMNS = (
    *("answer", "completion", "output", "response", "reply", "solution"),
    *("model_answer", "model_output", "prediction", "generation"),
)
# `answers` is not among them: in published data sets it holds the right ones.
_SAMPLES_COLUMNS = ("samples", "completions", "outputs", "responses", "replies", "predictions", "generations")
_SOURCE_COLUMNS = ("model", "model_name", "challenge", "dataset", "subset", "subject", "split")


def read_answers(path: Path) -> dict[str, str]:
    """One for each case."""
    samples = read_samples(path, lists=False)
    if repeated := next((case_id for case_id, each in samples.items() if len(each) > 1), None):
        raise InvalidInput(f"{path.name}: {quoted(repeated)} is answered more than once")
    return {case_id: answer for case_id, (answer,) in samples.items()}


def read_samples(path: Path, *, lists: bool) -> dict[str, list[str]]:
    """Each case's answers, in order. An empty cell or a null is an empty one, which is judged like any other.

    `lists` is whether a list in the column of answers can only be several samples, and not one answer.
    """
    problems = Problems()
    rows = list(read_rows(path, (*_ID_COLUMNS, *_ANSWER_COLUMNS, *_SAMPLES_COLUMNS), problems))
    samples: dict[str, list[str]] = {}
    firsts: dict[str, FileRow] = {}
    if rows:
        with problems.at(path.name):
            id_column, answer_column = _columns(rows)
            for row in rows:
                with problems.at(row.place):
                    case_id = without_surrogates(text_in(row, id_column) or "").strip(" ")
                    if not case_id:
                        raise InvalidInput(f"{id_column} is missing")
                    _require_one_source(firsts.setdefault(case_id, row), row)
                    samples.setdefault(case_id, []).extend(_answers_in(row, answer_column, lists))
    elif not problems.count:
        problems.add(path.name, "there are no answers")
    problems.refuse_if_any()
    return samples


def _answers_in(row: FileRow, column: str, lists: bool) -> list[str]:
    given = row.fields.get(column, "")
    if column in _SAMPLES_COLUMNS:
        if not isinstance(given := unpacked(given), list):
            raise InvalidInput(f"{column} must be a list of answers")
    elif not (lists and isinstance(given, list)):
        given = [given]
    if not given:
        raise InvalidInput(f"{column} is an empty list")
    return [with_lf(without_surrogates("" if each is None else as_text(each, column))) for each in given]


def _require_one_source(first: FileRow, row: FileRow) -> None:
    for column in _SOURCE_COLUMNS:
        if first.fields.get(column) != row.fields.get(column):
            raise InvalidInput(
                f"it has the id of {first.place} and another {column}, so they are not samples of one answer"
            )


def _columns(rows: list[FileRow]) -> tuple[str, str]:
    present = {name for row in rows for name in row.fields}
    ids = [name for name in _ID_COLUMNS if name in present]
    answers = [name for name in _ANSWER_COLUMNS if name in present]
    several = [name for name in _SAMPLES_COLUMNS if name in present]
    # Beside a list of a model's samples, `answer` usually holds the right answer, which would score 100.
    answers += [name for name in several if not answers or _has_lists(rows, name)]
    if not ids:
        raise InvalidInput(f"no column holds the case ids; name it one of: {', '.join(_ID_COLUMNS)}")
    if not answers:
        raise InvalidInput(f"no column holds any answer; name it one of: {', '.join(_ANSWER_COLUMNS)}")
    if len(answers) > 1:
        raise InvalidInput(f"the answers could be in {' or '.join(answers)}; rename all but one of these")
    return ids[0], answers[0]


def _has_lists(rows: list[FileRow], column: str) -> bool:
    return any(isinstance(unpacked(row.fields.get(column)), list) for row in rows)
