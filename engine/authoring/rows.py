"""Rows of a table, or of a JSON, YAML or Parquet file, as people save them. A value keeps its spelling."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from runstone.engine.authoring.cells import as_text, unpacked
from runstone.engine.authoring.files import Records, read_text, yaml_document
from runstone.engine.authoring.json_records import Unfold, json_records, records_of
from runstone.engine.authoring.limits import MAX_CASES
from runstone.engine.authoring.parquet_records import parquet_records
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.table_records import NameColumns, RestUnreadable, table_records
from runstone.engine.errors import InvalidInput, TooLarge

ROW_FORMATS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")


class FileRow(NamedTuple):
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


def read_rows(
    path: Path,
    usual_columns: Collection[str],
    problems: Problems,
    *,
    unreadable: Problems | None = None,
    name_columns: NameColumns | None = None,
    unfold: Unfold | None = None,
) -> Iterator[FileRow]:
    """`usual_columns` tell a table's header from a title above it, and which separator it has.

    `unreadable` takes the problems of single rows, which leave the rest of the file sound.
    """
    unreadable = unreadable or problems

    def is_usual(heading: str) -> bool:
        return len(heading) < 200 and column_name(heading) in usual_columns

    with problems.at(path.name):
        for count, (number, record) in enumerate(_records(path, is_usual, name_columns, unfold), 1):
            if count > MAX_CASES:
                raise TooLarge(f"the file is over the limit of {MAX_CASES:,} rows")
            place = f"{path.name} row {number}"
            if not isinstance(record, dict):
                fault = record.message if isinstance(record, InvalidInput) else "not an object"
                (problems if isinstance(record, RestUnreadable) else unreadable).add(place, fault)
                continue
            fields = named_fields(record)
            if len(fields) < sum(value is not None for value in record.values()):
                unreadable.add(place, "two columns have names that differ only in case or spacing")
            elif fields:
                yield FileRow(place, fields)


def named_fields(record: dict[str, Any]) -> dict[str, Any]:
    return {column_name(name): value for name, value in record.items() if value is not None}


def _records(
    path: Path, is_usual: Callable[[str], bool], name_columns: NameColumns | None, unfold: Unfold | None
) -> Records:
    match row_format(path):
        case ".csv" | ".tsv":
            return table_records(read_text(path), is_usual, name_columns)
        case ".json" | ".jsonl" | ".ndjson" as kind:
            return json_records(read_text(path), is_usual, unfold, by_line=kind != ".json")
        case ".yaml" | ".yml":
            return records_of(yaml_document(read_text(path)), is_usual, unfold)
        case ".parquet":
            return parquet_records(path)
    raise InvalidInput(
        f"the name must end in one of {', '.join(ROW_FORMATS)}; text may also be gzipped (.gz)"
    )


def text_in(row: FileRow, column: str | None) -> str | None:
    value = row.fields.get(column) if column else None
    return None if value is None else as_text(value, column or "")


def texts_in(row: FileRow, column: str) -> list[str]:
    """A list of values, which a table's cell holds as JSON, or a single value."""
    value = unpacked(row.fields.get(column, []))
    return [as_text(item, column) for item in (value if isinstance(value, list) else [value])]
