"""What is new in a request, as plain messages for a reader. The request itself is stored beside them."""

from typing import Any, Literal

import msgspec

from runstone.engine.domain.generation import Message
from runstone.engine.domain.transcript import StoredRequest

_SYSTEM_FIELDS = ("system", "instructions", "systemInstruction")
_TEXT_KEYS = ("content", "text", "parts", "output", "functionResponse", "function_response")
_MAX_DEPTH = 6


def new_messages(request: StoredRequest) -> tuple[Message, ...]:
    """Less the model's own turns, which are on record as its replies."""
    fields = {name: piece for name, piece in request.fields.items() if isinstance(piece, str)}
    said = [Message("system", _text(msgspec.json.decode(fields[n]))) for n in _SYSTEM_FIELDS if n in fields]
    for piece in (fields.get("input"), *request.messages):
        if isinstance(piece, str) and (role := _role(item := msgspec.json.decode(piece))):
            call_id = item.get("tool_call_id") or item.get("call_id") if isinstance(item, dict) else None
            said.append(Message(role, _text(item), tool_call_id=str(call_id) if call_id else None))
    return tuple(message for message in said if message.content)


def _role(item: Any) -> Literal["system", "user", "tool"] | None:
    match item:
        case {"role": "system" | "developer"}:
            return "system"
        case {"role": "assistant" | "model"}:
            return None
        case {"role": "tool"} | {"content": [{"type": "tool_result"}, *_]}:
            return "tool"
        case {"parts": [{"functionResponse": _} | {"function_response": _}, *_]}:
            return "tool"
        case {"type": str(kind)} if kind != "message":
            return "tool" if kind.endswith("_output") else None
    return "user"


def _text(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if depth < _MAX_DEPTH and isinstance(value, list):
        return "\n".join(filter(None, (_text(part, depth + 1) for part in value)))
    if depth < _MAX_DEPTH and isinstance(value, dict):
        if "response" in value:
            return msgspec.json.encode(value["response"]).decode()
        found = next((value[key] for key in _TEXT_KEYS if value.get(key) is not None), None)
        return _text(found, depth + 1) or (
            f"[{str(value.get('type', 'data'))[:40]}]" if found is None else ""
        )
    return ""
