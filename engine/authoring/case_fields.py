"""The fields of a case that are more than one text, read from a row of any file."""

import re
from typing import Any, Literal

import msgspec

from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.rows import FileRow, text_in
from runstone.engine.domain.case import Visibility
from runstone.engine.domain.generation import Message, Tool
from runstone.engine.errors import InvalidInput
from runstone.engine.json_text import decode_json
from runstone.engine.judging.candidate import quoted, shortened

# OpenAI Evals writes worked examples as system messages named example_user and example_assistant.
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "example_user"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "example_assistant"), "assistant"),
}


def visibility_in(row: FileRow, column: str | None) -> Visibility | None:
    value = (text_in(row, column) or "").strip().casefold()
    if value not in ("", "public", "private"):
        raise InvalidInput(f"visibility is {quoted(value)}; use public or private")
    return "public" if value == "public" else "private" if value else None


def tolerance_in(row: FileRow, column: str | None) -> float | None:
    """Of several, one for each part of the answer as OlympiadBench has them, the strictest."""
    text = (text_in(row, column) or "").strip()
    try:
        parts = [float(part.strip() or 0) for part in text.split(",")]
    except ValueError:
        raise InvalidInput(f"{column} is {quoted(text)}; write a tolerance such as 0.01") from None
    if re.fullmatch(r"[0-9]+,[0-9]+", text):
        raise InvalidInput(f"{column} is {quoted(text)}; write decimals with a point")
    return min(parts) or None


def chat_in(value: Any) -> tuple[Message, ...] | None:
    """None where the value is not a list of chat messages."""
    turns = unpacked(value)
    is_chat = isinstance(turns, list) and turns and all(map(_is_a_turn, turns))
    return tuple(map(_message, turns)) if is_chat else None


def tags_in(value: Any) -> dict[str, str]:
    tags = unpacked(value)
    if not isinstance(tags, dict):
        raise InvalidInput('tags must be an object of names and texts, such as {"subject": "law"}')
    return {name: as_text(text, f"tags.{name}") for name, text in tags.items() if text is not None}


def tools_in(value: Any) -> tuple[Tool, ...]:
    try:
        return decode_json(as_json(unpacked(value)).encode(errors="replace"), tuple[Tool, ...])
    except msgspec.DecodeError as error:
        raise InvalidInput(
            f"tools must be a list of functions as OpenAI spells them: {shortened(str(error))}"
        ) from None


def _is_a_turn(turn: Any) -> bool:
    return isinstance(turn, dict) and ("content" in turn or turn.keys() >= {"from", "value"})


def _message(turn: dict[str, Any]) -> Message:
    name = str(turn.get("name"))
    role = name if name.startswith("example_") else str(turn.get("role") or turn.get("from") or "user")
    if role.casefold() not in _ROLES:
        raise InvalidInput(f"a message has the role {quoted(role)}; use system, user or assistant")
    if turn.get("tool_calls"):
        raise InvalidInput("a message calls a tool, and a case's chat holds only text")
    content = turn.get("content", turn.get("value")) or ""
    if isinstance(content, list):
        if not all(isinstance(part, dict) and part.get("text") is not None for part in content):
            raise InvalidInput("a message holds an image, a sound or a file, and a case holds only text")
        content = "\n".join(as_text(part["text"], "text") for part in content)
    return Message(_ROLES[role.casefold()], as_text(content, "content"))
