"""Rows of a CSV, TSV, JSON or JSON Lines file, as people save them. A value keeps its spelling."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.validation import MAX_CASES, MAX_CHALLENGE_BYTES
from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.judging.candidate import quoted

ROW_FORMATS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DELIMITERS = ",;\t|"
_LINES_SEARCHED_FOR_A_HEADER = 100

_Records = Iterator[tuple[str, Any]]


class Row(NamedTuple):
    """`fields` are under their `column_name`, without JSON's nulls and a table's empty cells."""

    place: str
    fields: dict[str, Any]


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """`Task ID`, `taskId` and `task-id` are all `task_id`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading.strip("\ufeff"))
    return "_".join(words.replace("-", " ").casefold().split())


def row_format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_rows(path: Path, usual_columns: Collection[str], problems: Problems) -> Iterator[Row]:
    """`usual_columns` tell a table's header from a title above it, and which separator it has."""
    with problems.at(path.name):
        if row_format(path) not in ROW_FORMATS:
            raise InvalidInput(f"the name must end in one of {', '.join(ROW_FORMATS)}, with or without .gz")
        text = read_text(path)
        if row_format(path) in (".csv", ".tsv"):
            records = _table(text, usual_columns)
        else:
            records = _json_document(text) if row_format(path) == ".json" else _json_lines(text)
        for count, (position, record) in enumerate(records, 1):
            if count > MAX_CASES:
                raise TooLarge(f"the file is over the limit of {MAX_CASES:,} rows")
            place = f"{path.name} {position}"
            if not isinstance(record, dict):
                problems.add(place, record.message if isinstance(record, InvalidInput) else "not an object")
                continue
            fields = {column_name(name): value for name, value in record.items() if value is not None}
            if len(fields) < sum(value is not None for value in record.values()):
                problems.add(place, "two fields have names that differ only in case or spacing")
            elif fields:
                yield Row(place, fields)


def text_in(row: Row, column: str | None) -> str | None:
    value = row.fields.get(column) if column else None
    return None if value is None else as_text(value, column or "")


def texts_in(row: Row, column: str) -> list[str]:
    """A list of values, which a table's cell holds as JSON, or a single value."""
    value = unpacked(row.fields.get(column, []))
    return [as_text(item, column) for item in (value if isinstance(value, list) else [value])]


def as_text(value: object, column: str) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        raise InvalidInput(f"{quoted(column)} must be text, not a list or an object")
    return value


def unpacked(value: Any) -> Any:
    """The list or object that a text holds as JSON, or else the value as it is."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        decoded = _decoded(value)
        return value if isinstance(decoded, InvalidInput) else decoded
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InvalidInput(f"{quoted(name)} is given twice")
        fields[name] = value
    return fields


# The standard decoder, because it can hand over a number's own spelling: 1.10 stays 1.10.
_JSON = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_without_repeats, strict=False
)


def _decoded(text: str) -> Any:
    """The value, or the refusal of it."""
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        return InvalidInput(f"not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}")
    except RecursionError:
        return InvalidInput("the JSON is nested too deeply")
    except InvalidInput as refusal:
        return refusal


def _lines(text: str) -> Iterator[str]:
    # `str.splitlines` would also cut at a form feed or U+2028.
    return (line[0] for line in _LINE.finditer(text))


def _json_lines(text: str) -> _Records:
    for number, line in enumerate(_lines(text), 1):
        if not line.isspace():
            yield f"row {number}", _decoded(line.rstrip("\n"))


def _json_document(text: str) -> _Records:
    document = _decoded(text)
    if isinstance(document, InvalidInput):
        if not isinstance(_decoded(text.lstrip().partition("\n")[0]), dict):
            raise document
        return _json_lines(text)
    if isinstance(document, dict):
        # A list of rows under one key, such as "data", beside the file's own title or version.
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        is_one_row = len(lists) != 1 or not document.keys() & {"cases", "data", "rows", "samples", "answers"}
        document = [document] if is_one_row else lists[0]
    if not isinstance(document, list):
        raise InvalidInput("the file must hold a list of objects")
    return ((f"row {number}", record) for number, record in enumerate(document, 1))


def _table(text: str, usual_columns: Collection[str]) -> _Records:
    csv.field_size_limit(MAX_CHALLENGE_BYTES)
    skipped, delimiter, header = _header(text, usual_columns)
    names = [column_name(heading) for heading in header]
    _without_repeats([(name, None) for name in names if name])
    spaced = len(header) > 1 and all(heading.startswith(" ") for heading in header[1:])
    reader = csv.reader(
        islice(_lines(text), skipped + 1, None), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    # Rows are numbered as a spreadsheet shows them, so a cell of several lines counts once.
    number = skipped + 1
    try:
        for number, cells in enumerate(reader, skipped + 2):
            if cells == header or not any(cell.strip() for cell in cells):
                continue
            filled = [(name, cell) for name, cell in zip_longest(names, cells) if cell]
            # An unnamed first column is the row number that pandas and R write.
            if any(
                not name and cell.strip() for name, cell in filled[0 if names[0] or not cells[0] else 1 :]
            ):
                advice = f"a value that holds {delimiter!r} must be in double quotes"
                yield f"row {number}", InvalidInput(f"a value has no column above it; {advice}")
            else:
                yield f"row {number}", {name: cell for name, cell in filled if name}
    except csv.Error:
        advice = 'put the whole value in double quotes, and write each quote inside it as ""'
        yield f"row {number + 1}", InvalidInput(f"a quote is left open or is followed by text; {advice}")


def _header(text: str, usual_columns: Collection[str]) -> tuple[int, str, list[str]]:
    """The lines above the header, its separator and its cells."""
    candidates = []
    for index, line in enumerate(islice(_lines(text), _LINES_SEARCHED_FOR_A_HEADER)):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter))
            known = sum(column_name(cell.strip(' "')) in usual_columns for cell in cells if len(cell) < 200)
            width = sum(bool(cell.strip()) for cell in cells)
            candidates.append(((known, width if known else min(width, 2), -index), index, delimiter, cells))
        if max(candidates[-len(_DELIMITERS) :])[0][0] > 1:
            break
    if not text.strip():
        raise InvalidInput("the file is empty")
    _, index, delimiter, cells = max(candidates, key=lambda candidate: candidate[0])
    return index, delimiter, [cell.replace('"', "") for cell in cells]
