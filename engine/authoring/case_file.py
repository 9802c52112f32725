"""A challenge folder's file of cases."""

from pathlib import Path

from runstone.engine.authoring.case_fields import chat_in, tags_in, tools_in, visibility_in
from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.problems import Problems, closest, suggestion
from runstone.engine.authoring.rows import Row, read_rows, text_in, texts_in
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Definition
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

_COLUMNS = Case.__struct_fields__
# For the author alone. Any other unknown column may have been meant to count, so it is refused.
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "metadata")
_ONE_TAG = "tags."


def read_cases(path: Path, definition: Definition, problems: Problems) -> tuple[list[Case], list[str]]:
    """The cases, and the file and row of each."""
    expects_json = definition.judge.expects_json
    cases, places = [], []
    meant: dict[str, str] = {}
    for row in read_rows(path, _COLUMNS, problems):
        known = (*_COLUMNS, *_REMARKS)
        for name in [name for name in row.fields if name not in known and not name.startswith(_ONE_TAG)]:
            if name not in meant:
                meant[name] = closest(name, _COLUMNS) or name
                advice = suggestion(name, (*_COLUMNS, "notes"))
                problems.add(row.place, f"unknown column {quoted(name)}; {advice}")
            # Otherwise every row would be reported too, for lacking the column that was misspelt.
            row.fields.setdefault(meant[name], row.fields[name])
        if expects_json and isinstance(row.fields.get("expected"), dict | list):
            row.fields["expected"] = as_json(row.fields["expected"])
        with problems.at(row.place):
            cases.append(_case(row))
            places.append(row.place)
    return cases, places


def _case(row: Row) -> Case:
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
    )
