"""How the answer that a harness left is read. Replay does the same, so these rules never change."""

from typing import Any

import msgspec
from msgspec import Struct

from runstone.engine.domain.generation import Reply, ToolCall, Usage
from runstone.engine.json_text import decode_json


class _Function(Struct):
    name: str
    arguments: Any = {}


class _Called(Struct):
    """As OpenAI spells a call, or with the function's fields in its own."""

    function: _Function | None = None
    name: str | None = None
    arguments: Any = {}


def reply_in(answer: str, usage: Usage, *, offers_tools: bool) -> Reply:
    """The answer as a judge takes it. Where the case offers tools, a list of calls is read as those calls."""
    try:
        found = decode_json(answer.encode(), list[_Called] | _Called) if offers_tools else []
    except msgspec.DecodeError:
        found = []
    listed = found if isinstance(found, list) else [found]
    functions = [each.function or _Function(each.name or "", each.arguments) for each in listed]
    if not (functions and all(function.name for function in functions)):
        return Reply(answer, usage)
    calls = (ToolCall(f"call_{n}", each.name, _written(each.arguments)) for n, each in enumerate(functions))
    return Reply("", usage, tool_calls=tuple(calls))


def _written(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
