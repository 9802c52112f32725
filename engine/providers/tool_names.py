"""Providers allow few characters in a tool's name, so `math.factorial` travels as `math_factorial`."""

import re
from itertools import count

from msgspec.structs import replace

from runstone.engine.domain.generation import Message, ModelRequest, Tool

_MAX_LENGTH = 64
_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")


class ToolNames:
    """One spelling serves every provider, so that each model sees the same names."""

    def __init__(self, tools: tuple[Tool, ...]) -> None:
        names = [tool.function.name for tool in tools]
        self._original = {name: name for name in names if _allowed(name) == name}
        for name in names:
            if (plain := _allowed(name)) != name:
                numbered = (f"{plain[: _MAX_LENGTH - 6]}_{n}" if n > 1 else plain for n in count(1))
                self._original[next(free for free in numbered if free not in self._original)] = name
        self._sent = {name: sent for sent, name in self._original.items()}

    def original(self, sent: str) -> str:
        return self._original.get(sent, sent)

    def applied_to(self, request: ModelRequest) -> ModelRequest:
        if not (request.tools or any(message.tool_calls for message in request.messages)):
            return request
        tools = (Tool(replace(tool.function, name=self._sent[tool.function.name])) for tool in request.tools)
        return replace(request, tools=tuple(tools), messages=tuple(map(self._renamed, request.messages)))

    def _renamed(self, message: Message) -> Message:
        if not message.tool_calls:
            return message
        # A name that the model made up must also be one that the provider takes back.
        calls = (replace(c, name=self._sent.get(c.name) or _allowed(c.name)) for c in message.tool_calls)
        return replace(message, tool_calls=tuple(calls))


def _allowed(name: str) -> str:
    plain = _FORBIDDEN.sub("_", name)
    return (plain if re.match(r"[A-Za-z_]", plain) else f"_{plain}")[:_MAX_LENGTH]
