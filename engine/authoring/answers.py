"""Answers made elsewhere, by case id."""

from pathlib import Path

from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import Row, read_rows, text_in
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.text import with_lf, without_surrogates

_ID_COLUMNS = ("case_id", "task_id", "id", "question_id", "problem_id", "sample_id")
_ANSWER_COLUMNS = (
    *("answer", "completion", "output", "response", "reply", "solution"),
    *("model_answer", "model_output", "prediction", "generation"),
)


def read_answers(path: Path) -> dict[str, str]:
    """An empty cell or a null is an empty answer, which is judged like any other."""
    problems = Problems()
    rows = list(read_rows(path, (*_ID_COLUMNS, *_ANSWER_COLUMNS), problems))
    answers: dict[str, str] = {}
    places: dict[str, str] = {}
    if rows:
        with problems.at(path.name):
            id_column, answer_column = _columns(rows)
            for row in rows:
                with problems.at(row.place):
                    case_id = without_surrogates(text_in(row, id_column) or "").strip(" ")
                    if not case_id:
                        raise InvalidInput(f"{id_column} is missing")
                    if case_id in places:
                        raise InvalidInput(f"{quoted(case_id)} is already answered in {places[case_id]}")
                    places[case_id] = row.place
                    answers[case_id] = with_lf(without_surrogates(text_in(row, answer_column) or ""))
    elif not problems.count:
        problems.add(path.name, "there are no answers")
    problems.refuse_if_any()
    return answers


def _columns(rows: list[Row]) -> tuple[str, str]:
    present = {name for row in rows for name in row.fields}
    ids = [name for name in _ID_COLUMNS if name in present]
    answers = [name for name in _ANSWER_COLUMNS if name in present]
    if not ids:
        raise InvalidInput(f"no column holds the case ids; name it one of: {', '.join(_ID_COLUMNS)}")
    if not answers:
        raise InvalidInput(f"no column holds any answer; name it one of: {', '.join(_ANSWER_COLUMNS)}")
    if len(answers) > 1:
        raise InvalidInput(f"the answers could be in {' or '.join(answers)}; rename all but one of these")
    return ids[0], answers[0]
