"""The records of a JSON or JSON Lines file. A number is read as its own spelling, so 1.10 stays 1.10."""

import json
from collections.abc import Callable
from typing import Any

from runstone.engine.authoring.files import Records, lines_of
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

# The rows of a document whose layout the caller knows, or None.
Unfold = Callable[[dict[str, Any]], list[Any] | None]


class Number(str):
    """A number, as it was spelled."""


def json_records(
    text: str, is_usual_column: Callable[[str], bool], unfold: Unfold | None, *, by_line: bool
) -> Records:
    """`by_line` is what the file's name says. Each form is often saved under the other's name."""
    document = json_or_refusal(text)
    if isinstance(document, InvalidInput):
        first_line = text.lstrip().partition("\n")[0]
        if by_line or not first_line or isinstance(json_or_refusal(first_line), dict):
            lines = enumerate(lines_of(text), 1)
            return (
                (number, json_or_refusal(line.rstrip("\n"))) for number, line in lines if not line.isspace()
            )
        raise document
    return records_of(document, is_usual_column, unfold)


def records_of(document: Any, is_usual_column: Callable[[str], bool], unfold: Unfold | None) -> Records:
    if isinstance(document, dict):
        document = (unfold and unfold(document)) or _rows_of(document, is_usual_column)
    if not isinstance(document, list):
        raise InvalidInput("the file must hold a list of objects")
    return enumerate(document, 1)


def json_or_refusal(text: str) -> Any:
    """The value, or the refusal of it."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        return InvalidInput(f"not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}")
    except RecursionError:
        return InvalidInput("the JSON is nested too deeply")
    except InvalidInput as refusal:
        return refusal


def unique_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InvalidInput(f"{quoted(name)} is given twice")
        fields[name] = value
    return fields


def _rows_of(document: dict[str, Any], is_usual_column: Callable[[str], bool]) -> list[Any]:
    """An object holds its rows in a list under one key, or each under its id, or is a row itself."""
    lists = [key for key, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and (len(document) == 1 or not is_usual_column(lists[0])):
        rows: list[Any] = document[lists[0]]
        if any(map(is_usual_column, rows[0])):
            return rows
    if any(map(is_usual_column, document)):
        return [document]
    return [{"id": key, **(v if isinstance(v, dict) else {"answer": v})} for key, v in document.items()]


_DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=str, object_pairs_hook=unique_fields, strict=False
)
