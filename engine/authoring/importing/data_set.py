"""A file of rows: plain questions, or those of GSM8K, HumanEval, APPS, Inspect AI or OpenAI Evals."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runstone.engine.authoring.folder import visibility_in
from runstone.engine.authoring.importing import questions
from runstone.engine.authoring.importing.columns import USUAL_COLUMNS, choose_columns
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import Row, as_text, column_name, read_rows, text_in, texts_in, unpacked
from runstone.engine.domain.challenge import (
    Blueprint,
    Case,
    CheckJudge,
    ExactJudge,
    NumericJudge,
    TokensJudge,
)
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

_PROGRAMS = Blueprint("python", timeout_seconds=10)
_ASK_FOR_A_NUMBER = "Solve the problem. End your reply with the answer, as a single number."
_ASK_FOR_THE_ANSWER = "Reply with the answer alone."
_WORKED_ANSWER = re.compile(r"(?:#### *|\nA: )(\S+)\s*\Z")
# `007` is a name, and must not pass for 7.
_PLAIN_NUMBER = re.compile(
    r"\s*-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]+)?\s*"
)
_DECIMAL_COMMA = re.compile(r"\s*-?[0-9][0-9.]*,[0-9]+\s*")
# Asked for the answer alone, models still write `Lima.` and `**Lima**`.
_BARE_ANSWER = r"(?s)\A[\s*`]*+(.*[^\s*`.])"
# Under any other name a list could as well be one answer, such as a sorted list.
_COLUMNS_OF_ALTERNATIVES = ("target", "ideal", "answers")


def read_data_set(path: Path, options: ImportOptions, notes: Notes, problems: Problems) -> Draft:
    rows = list(read_rows(path, {*USUAL_COLUMNS, *map(column_name, options.columns.values())}, problems))
    present = dict.fromkeys(name for row in rows for name in row.fields)
    columns: dict[str, str] = {}
    with problems.at(path.name):
        if not rows and not problems.count:
            raise InvalidInput("there are no rows")
        columns = choose_columns(present, options.columns) if rows else {}
    if not columns:
        problems.refuse_if_any()
    if unused := [name for name in present if name not in columns.values()]:
        notes.add("Columns that a case has no place for were left out", *unused)
    sandboxed = (
        options.sandbox or columns.get("input") == "stdin" or bool(columns.keys() & {"check", "tests"})
    )
    if "prompt" not in columns and not sandboxed:
        columns["prompt"] = columns.pop("input")

    draft = Draft("questions", ExactJudge(case_sensitive=False), columns=columns)
    choices: dict[int, list[str]] = {}
    for number, row in enumerate(rows, 1):
        with problems.at(row.place):
            try:
                case = _case(row, number, columns, notes)
            except questions.NotText:
                notes.add("Rows with an image, a sound or a file were left out", row.place)
                continue
            if columns.get("choices") in row.fields:
                choices[len(draft.cases)] = questions.choices_in(row.fields[columns["choices"]])
            for part in _tests(case, row.fields.get(columns["tests"])) if "tests" in columns else [case]:
                draft.add(part, row.place)
            if solution := text_in(row, columns.get("solution")):
                draft.solutions[case.id] = solution

    if sandboxed:
        _as_programs(draft, notes)
    elif choices:
        _as_multiple_choice(draft, choices, problems)
    else:
        _as_questions(draft, options, notes)
    return draft


def _case(row: Row, number: int, columns: dict[str, str], notes: Notes) -> Case:
    column = columns.get("expected", "")
    if isinstance(row.fields.get(column), list) and column in _COLUMNS_OF_ALTERNATIVES:
        accepted = texts_in(row, column)
    else:
        accepted = [] if column not in row.fields else [as_text(row.fields[column], column)]
    check = text_in(row, columns.get("check"))
    if "entry_point" in columns and check:
        entry_point = text_in(row, columns["entry_point"]) or ""
        if not entry_point.isidentifier():
            raise InvalidInput(f"entry_point {quoted(entry_point)} is not the name of a function")
        check = f"{check}\n\ncheck({entry_point})\n"
    return Case(
        id=(text_in(row, columns["id"]) or "") if "id" in columns else str(number),
        prompt=_question(row, columns.get("prompt"), notes),
        input=_question(row, columns.get("input"), notes),
        expected=accepted[0] if accepted else None,
        also_accepted=(*accepted[1:], *texts_in(row, "also_accepted")),
        check=check,
        visibility=visibility_in(row, columns.get("visibility")) or "private",
    )


def _question(row: Row, column: str | None, notes: Notes) -> str | None:
    messages = questions.messages_in(row.fields.get(column or ""))
    if messages is None:
        return text_in(row, column)
    if [role for role, _ in messages] != ["user"]:
        notes.add("System messages and earlier turns were joined into one user message", row.place)
    return questions.as_one_prompt(messages)


def _tests(problem: Case, value: Any) -> Iterator[Case]:
    """A problem's tests: a list of objects, or one object of two lists."""
    tests = unpacked(value)
    if isinstance(tests, dict) and "fn_name" not in tests:
        inputs, outputs = tests.get("inputs"), tests.get("outputs")
        if isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs):
            tests = [
                {"input": given, "output": wanted} for given, wanted in zip(inputs, outputs, strict=True)
            ]
    if not (isinstance(tests, list) and tests and all(isinstance(test, dict) for test in tests)):
        raise InvalidInput('the tests must be a list of {"input": ..., "output": ...}, for stdin and stdout')
    for number, test in enumerate(tests, 1):
        output = test.get("output", test.get("expected"))
        accepted = [as_text(item, "output") for item in (output if isinstance(output, list) else [output])]
        yield replace(
            problem,
            id=f"{problem.id}/{number}",
            input=as_text(test.get("input", ""), "input"),
            expected=accepted[0] if accepted else None,
            also_accepted=tuple(accepted[1:]),
        )


def _as_programs(draft: Draft, notes: Notes) -> None:
    draft.blueprint = _PROGRAMS
    first_row: dict[str | None, str] = {}
    for case, place in zip(draft.cases, draft.places, strict=True):
        if "tests" in draft.columns and first_row.setdefault(case.prompt, place) != place:
            notes.add("Problems that repeat an earlier one's prompt count as one task with it", place)
    if "check" in draft.columns:
        completes = "entry_point" in draft.columns
        draft.kind, draft.judge = "functions with tests", CheckJudge(completes_prompt=completes)
    else:
        draft.kind, draft.judge = "programs with input and output", TokensJudge()
        draft.scoring = "task" if "tests" in draft.columns else "case"


def _as_multiple_choice(draft: Draft, choices: dict[int, list[str]], problems: Problems) -> None:
    draft.kind, draft.judge = "multiple choice", questions.CHOICE_JUDGE
    draft.instructions = questions.CHOICE_INSTRUCTIONS
    targets = [(choices.get(index, ()), case.expected or "") for index, case in enumerate(draft.cases)]
    counted_from = questions.first_number([target for target in targets if target[0]])
    for index, (offered, target) in enumerate(targets):
        case = draft.cases[index]
        with problems.at(draft.places[index]):
            if not offered or case.also_accepted:
                raise InvalidInput(
                    "in a multiple-choice set, each row needs its choices and one right answer"
                )
            letter = questions.letter_of(target, offered, counted_from)
            last = "input" if case.input else "prompt"
            asked = {last: questions.with_choices(getattr(case, last), offered)}
            draft.cases[index] = replace(case, expected=letter, **asked)


def _as_questions(draft: Draft, options: ImportOptions, notes: Notes) -> None:
    finals = [_WORKED_ANSWER.search((case.expected or "")[-200:]) for case in draft.cases]
    if all(finals):
        draft.kind = "worked solutions"
        draft.solutions = {case.id: case.expected or "" for case in draft.cases}
        draft.cases = [replace(c, expected=end[1]) for c, end in zip(draft.cases, finals, strict=True) if end]
    if options.judge is None and _all_are_numbers(draft, notes):
        draft.judge = NumericJudge()
    elif all(_is_bare(value) for case in draft.cases for value in (case.expected or "", *case.also_accepted)):
        draft.judge = ExactJudge(extract=_BARE_ANSWER, case_sensitive=False)
    # A chat that was written for another tool already says how to answer.
    if draft.columns.get("expected") != "ideal":
        numeric = isinstance(draft.judge, NumericJudge) or options.judge == "numeric"
        draft.instructions = _ASK_FOR_A_NUMBER if numeric else _ASK_FOR_THE_ANSWER
    if draft.columns.get("expected") in ("target", "ideal") and options.judge is None:
        notes.add("The file does not say how its own tool scored it. To match that, choose with --judge")
    if "input" in draft.columns and len({case.prompt for case in draft.cases}) < len(draft.cases):
        notes.add("Each input is shown to the model. If it is a program's stdin, import with --sandbox")


def _is_bare(answer: str) -> bool:
    found = re.match(_BARE_ANSWER, answer)
    return found is not None and found[1] == answer.strip()


def _all_are_numbers(draft: Draft, notes: Notes) -> bool:
    others = [
        (place, value)
        for case, place in zip(draft.cases, draft.places, strict=True)
        for value in (case.expected or "0", *case.also_accepted)
        if not _PLAIN_NUMBER.fullmatch(value)
    ]
    if others and all(_DECIMAL_COMMA.fullmatch(value) for _, value in others):
        place, value = others[0]
        raise InvalidInput(
            f"{place}: {quoted(value)} could be a decimal or a list. Write decimals with a point, "
            "or compare the answers as text with --judge exact"
        )
    if 0 < len(others) < len(draft.cases) / 2:
        notes.add("Answers are compared as text, since these are not plain numbers", *(p for p, _ in others))
    return not others
