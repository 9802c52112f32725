"""Read Ollama's reply. A whole one is read as a stream of one line."""

import re
from typing import Any

from msgspec import Struct, field

from runstone.engine.domain.generation import FinishReason
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.reader import ReplyReader, Tokens, count_at
from runstone.engine.providers.failure import Fault, Unanswered

_FINISH: dict[str | None, FinishReason] = {"stop": "stop", "length": "length", "repeat": "length"}
_REPEATS = re.compile(r"(.{1,64}?)\1{7}", re.DOTALL)


class _Function(Struct):
    name: str = ""
    arguments: Any = None


class _Call(Struct):
    id: str | None = None
    function: _Function = field(default_factory=_Function)


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Response(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    error: Any = None
    model: Any = None
    prompt_eval_count: Any = None
    eval_count: Any = None


class OllamaReader(ReplyReader):
    """When a model repeats one token, older releases end the response in good order, but with no `done`."""

    def __init__(self, window: int, *, has_tools: bool) -> None:
        super().__init__()
        self._window, self._has_tools = window, has_tools

    def event(self, data: bytes) -> None:
        response = decode_json(data, _Response)
        if response.error or not (response.message or response.done):
            raise Unanswered(data)
        self.model = response.model
        message = response.message or _Message()
        self.add_text(message.content)
        self.add_reasoning(message.thinking)
        for call in message.tool_calls or ():
            self.add_call(call.id, call.function.name, call.function.arguments)
        if response.done:
            self.usage = {"input": response.prompt_eval_count, "output": response.eval_count}
            # Releases that predate `truncate` cut the prompt to exactly the window. Their answer is void.
            if (self.tokens().input or 0) >= self._window:
                self.text, self.reasoning, self.calls = [], [], []
                raise Fault("context_overflow")
            self.finish_reason, self.ended = _FINISH.get(response.done_reason, "other"), True

    def whole(self, body: bytes) -> None:
        if b"}\n{" in body:
            # A stream that a proxy gathered and relabelled.
            for line in filter(None, body.splitlines()):
                self.event(line)
            self.end_of_stream()
            return
        self.event(body)
        if self.finish_reason is None:
            if not self.began:
                raise Unanswered(body)
            self.interrupt("length")

    def end_of_stream(self) -> None:
        # A loop inside a tool call cannot be seen, since Ollama holds a call back until it is whole.
        if self.finish_reason is None and (self._has_tools or _ends_in_a_loop(self.text or self.reasoning)):
            self.interrupt("length")
        super().end_of_stream()

    def tokens(self) -> Tokens:
        return Tokens(count_at(self.usage, "input"), count_at(self.usage, "output"))

    def blocks(self) -> list[Any]:
        return ["".join(self.reasoning)] if self.reasoning else []


def _ends_in_a_loop(pieces: list[str]) -> bool:
    """Ollama counts tokens as equal if they differ only in white space."""
    backwards = "".join(pieces)[:-2000:-1]
    return bool(re.match(r"\s{8}", backwards) or _REPEATS.match("".join(backwards.split())))
