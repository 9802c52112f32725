"""Rows of a CSV, TSV, JSON or JSON Lines file, as people save them. A value keeps its spelling."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.json_records import decoded, json_records
from runstone.engine.authoring.limits import MAX_CASES
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.table_records import table_records
from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.judging.candidate import quoted

ROW_FORMATS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")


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

    def is_usual(heading: str) -> bool:
        return len(heading) < 200 and column_name(heading) in usual_columns

    with problems.at(path.name):
        if row_format(path) not in ROW_FORMATS:
            raise InvalidInput(f"the name must end in one of {', '.join(ROW_FORMATS)}, with or without .gz")
        if row_format(path) in (".csv", ".tsv"):
            records = table_records(read_text(path), is_usual)
        else:
            records = json_records(read_text(path), is_usual, by_line=row_format(path) != ".json")
        for count, (number, record) in enumerate(records, 1):
            if count > MAX_CASES:
                raise TooLarge(f"the file is over the limit of {MAX_CASES:,} rows")
            place = f"{path.name} row {number}"
            if not isinstance(record, dict):
                problems.add(place, record.message if isinstance(record, InvalidInput) else "not an object")
                continue
            fields = {column_name(name): value for name, value in record.items() if value is not None}
            if len(fields) < sum(value is not None for value in record.values()):
                problems.add(place, "two columns have names that differ only in case or spacing")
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
        inner = decoded(value)
        return value if isinstance(inner, InvalidInput) else inner
    return value
