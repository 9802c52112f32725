"""The Berkeley Function Calling Leaderboard: a file of questions, and beside it one of accepted calls."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from runstone.engine.authoring.files import lines_of, read_text
from runstone.engine.authoring.importing.draft import Draft
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Function, Message, Tool
from runstone.engine.errors import InvalidInput
from runstone.engine.json_text import decode_json
from runstone.engine.judging.candidate import quoted, shortened
from runstone.engine.judging.expected_calls import ONE_OF, OPTIONAL, ExpectedCall
from runstone.engine.judging.judges import ToolCallsJudge

T = TypeVar("T")

_ANSWERS = "possible_answer"
# BFCL names types as Python does. `any` is no type at all.
_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": None}
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_FIRST_ROW_BYTES = 2**20


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: dict[str, Any] = {}


class _Question(Struct):
    id: str
    question: list[list[Message]]
    function: list[_Function] = []


class _Answer(Struct):
    id: str
    ground_truth: Any


def is_questions(path: Path) -> bool:
    match _first_row(path):
        case {"id": _, "function": _, "question": [list(), *_]}:
            return True
    return False


def is_answers(path: Path) -> bool:
    return path.name.startswith(_ANSWERS) and "ground_truth" in _first_row(path)


def read_questions(path: Path, unreadable: Problems) -> Draft:
    questions = list(_rows(path, _Question, unreadable))
    # Questions that none of the functions fits come with no answers.
    answers: dict[str, Any] = {row.id: [] for _, row in questions if "irrelevance" in row.id}
    if len(answers) < len(questions):
        answers |= {row.id: row.ground_truth for _, row in _rows(_answers_file(path), _Answer, unreadable)}
    draft = Draft("BFCL questions", ToolCallsJudge(normalize=True))
    for place, question in questions:
        with unreadable.at(place):
            if question.id not in answers:
                raise InvalidInput(f"{quoted(question.id)} has no accepted calls in {_ANSWERS}")
            try:
                draft.add(_case(question, answers[question.id]), place)
            except RecursionError:
                raise InvalidInput("the JSON is nested too deeply") from None
    return draft


def _first_row(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            first = file.read(_FIRST_ROW_BYTES).decode("utf-8-sig", "replace").lstrip().partition("\n")[0]
        return decode_json(first.encode(), dict[str, Any])
    except (OSError, msgspec.DecodeError):
        return {}


def _answers_file(questions: Path) -> Path:
    places = [questions.parent / f"{_ANSWERS}{joint}{questions.name}" for joint in "/._"]
    if found := next(filter(Path.is_file, places), None):
        return found
    raise InvalidInput(f"{questions.name} holds BFCL's questions; put their accepted calls in {places[0]}")


def _rows(path: Path, shape: type[T], unreadable: Problems) -> Iterator[tuple[str, T]]:
    for number, line in enumerate(lines_of(read_text(path)), 1):
        place = f"{path.name} row {number}"
        try:
            if not line.isspace():
                yield place, decode_json(line.encode(errors="replace"), shape)
        except msgspec.DecodeError as error:
            unreadable.add(place, shortened(str(error)))


def _case(question: _Question, ground_truth: Any) -> Case:
    if len(question.question) != 1:
        raise InvalidInput("it has several turns, which BFCL judges by running its own programs")
    if re.search(r"(^|_)java(script)?_", question.id):
        raise InvalidInput("its arguments are Java or JavaScript source, which BFCL judges by parsing it")
    try:
        calls = msgspec.convert(ground_truth, list[dict[str, dict[str, list[Any]]]])
    except msgspec.ValidationError:
        raise InvalidInput("its ground_truth is not a list of calls with accepted values") from None
    schemas = {function.name: _json_schema(function.parameters) for function in question.function}
    expected = [
        ExpectedCall(name, _accepted_keys(arguments, schemas.get(name, {}).get("required") or []))
        for call in calls
        for name, arguments in call.items()
    ]
    chat = tuple(question.question[0])
    is_plain = [message.role for message in chat] == ["user"]
    return Case(
        question.id,
        prompt=chat[0].content if is_plain else None,
        messages=() if is_plain else chat,
        tools=tuple(Tool(Function(f.name, f.description, schemas[f.name])) for f in question.function),
        expected=msgspec.json.encode(expected).decode(),
    )


def _json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted = {name: value for name, value in schema.items() if name != "optional"}
    if isinstance(name := schema.get("type"), str):
        converted["type"] = _TYPES.get(name, name)
        if converted["type"] is None:
            del converted["type"]
        elif converted["type"] not in _JSON_TYPES:
            raise InvalidInput(f"a parameter has the type {quoted(name)}, which JSON lacks")
    if isinstance(properties := schema.get("properties"), dict):
        converted["properties"] = {name: _json_schema(inner) for name, inner in properties.items()}
    if converted.get("type") == "array":
        # OpenAI refuses an array whose items are not described.
        converted["items"] = _json_schema(schema.get("items", {}))
    return converted


def _accepted_keys(accepted: dict[str, Any], required: Any = ()) -> dict[str, Any]:
    """Each key lists its accepted values. With "" among them it may be absent, unless it is required."""
    keys: dict[str, Any] = {}
    for name, values in accepted.items():
        listed = values if isinstance(values, list) else [values]
        options = sorted(map(_accepted_value, listed), key=lambda option: option == "")
        if "" in options and name not in required:
            keys[name] = {ONE_OF: options, OPTIONAL: True}
        else:
            keys[name] = options[0] if len(options) == 1 else {ONE_OF: options}
    return keys


def _accepted_value(value: Any) -> Any:
    if isinstance(value, dict):
        return _accepted_keys(value)
    return [_accepted_value(item) for item in value] if isinstance(value, list) else value
