"""A challenge folder's files of cases and of worked examples."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from runstone.engine.authoring.case_fields import chat_in, tags_in, tolerance_in, tools_in, visibility_in
from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.problems import Problems, closest, suggestion
from runstone.engine.authoring.rows import FileRow, read_rows, text_in, texts_in
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Definition
from runstone.engine.domain.few_shot import WorkedExample
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

C = TypeVar("C", bound=Case)

# For the author alone. Any other unknown column may have been meant to count, so it is refused.
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "metadata")
_ONE_TAG = "tags."


def read_cases(path: Path, definition: Definition, problems: Problems) -> tuple[list[Case], list[str]]:
    """The cases, and the file and row of each."""
    return _read(path, definition, problems, Case.__struct_fields__, _case)


def read_examples(
    path: Path, definition: Definition, problems: Problems
) -> tuple[list[WorkedExample], list[str]]:
    return _read(path, definition, problems, WorkedExample.__struct_fields__, _example)


def _read(
    path: Path,
    definition: Definition,
    problems: Problems,
    columns: tuple[str, ...],
    make: Callable[[FileRow], C],
) -> tuple[list[C], list[str]]:
    expects_json = definition.judge.expects_json
    cases, places = [], []
    meant: dict[str, str] = {}
    for row in read_rows(path, columns, problems):
        known = (*columns, *_REMARKS)
        for name in [name for name in row.fields if name not in known and not name.startswith(_ONE_TAG)]:
            if name not in meant:
                meant[name] = closest(name, columns) or name
                advice = suggestion(name, (*columns, "notes"))
                problems.add(row.place, f"unknown column {quoted(name)}; {advice}")
            # Otherwise every row would be reported too, for lacking the column that was misspelt.
            row.fields.setdefault(meant[name], row.fields[name])
        if expects_json and isinstance(row.fields.get("expected"), dict | list):
            row.fields["expected"] = as_json(row.fields["expected"])
        with problems.at(row.place):
            cases.append(make(row))
            places.append(row.place)
    return cases, places


def _example(row: FileRow) -> WorkedExample:
    if visibility_in(row, "visibility") == "private":
        raise InvalidInput("anyone may read an example, so it cannot be private")
    return WorkedExample.of(_case(row), text_in(row, "reply"))


def _case(row: FileRow) -> Case:
    fields = row.fields
    choices, messages = unpacked(fields.get("choices", [])), chat_in(fields.get("messages"))
    if not isinstance(choices, list):
        raise InvalidInput('choices must be a list of texts, such as ["Lyon", "Paris"]')
    if messages is None and unpacked(fields.get("messages")):
        raise InvalidInput('messages must be a list such as [{"role": "user", "content": "Hello"}]')
    tags = {n.removeprefix(_ONE_TAG): as_text(v, n) for n, v in fields.items() if n.startswith(_ONE_TAG)}
    return Case(
        id=text_in(row, "id") or "",
        prompt=text_in(row, "prompt"),
        input=text_in(row, "input"),
        expected=text_in(row, "expected"),
        also_accepted=tuple(texts_in(row, "also_accepted")),
        check=text_in(row, "check"),
        visibility=visibility_in(row, "visibility") or "private",
        choices=tuple(as_text(choice, "choices") for choice in choices),
        messages=messages or (),
        tools=tools_in(fields["tools"]) if "tools" in fields else (),
        tags=tags_in(fields.get("tags", {})) | tags,
        tolerance=tolerance_in(row, "tolerance"),
    )
