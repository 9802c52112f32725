"""Read a chat completion. A whole one is read as a stream of one chunk."""

from typing import Any

from msgspec import Struct

from runstone.engine.domain.generation import FinishReason
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.reader import ITEM_SIZE, DraftCall, ReplyReader, Tokens, count_at
from runstone.engine.providers.failure import Fault, Unanswered

_FINISH: dict[str, FinishReason] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "stop_sequence": "stop",
    "tool_calls": "stop",
    "function_call": "stop",
    "length": "length",
    "model_length": "length",
    "repetition": "length",
    "content_filter": "content_filter",
}
# The server broke off: what text there is says nothing about the model.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
# The fields of OpenRouter's reasoning details that arrive in pieces.
_PIECEMEAL = {"reasoning.text": "text", "reasoning.summary": "summary"}


class _Part(Struct):
    type: str = "text"
    text: str = ""
    thinking: "str | list[_Part] | None" = None


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    # Gemini's thought signature.
    extra_content: Any = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    error: Any = None
    # How vLLM, SGLang and OpenRouter tell of a stop string.
    stop_reason: Any = None
    matched_stop: Any = None
    native_finish_reason: Any = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    model: Any = None
    usage: Any = None
    error: Any = None
    object: Any = None


class ChatReader(ReplyReader):
    _refused = False
    _reasoning_field: str | None = None

    def __init__(self, stop_strings: tuple[str, ...]) -> None:
        super().__init__()
        self._stop_strings = stop_strings
        self._open_calls: dict[int | None, int] = {}
        self._added_to_calls: list[dict[str, Any]] = []
        self._details: list[dict[str, Any]] = []

    def event(self, data: bytes) -> None:
        self._read(decode_json(data, _Completion), data)

    def whole(self, body: bytes) -> None:
        completion = decode_json(body, _Completion)
        match completion.choices:
            case [_Choice(message=None, finish_reason=reason), *_] if reason != "content_filter":
                raise Unanswered(body)
        self._read(completion, body)
        if self.finish_reason is None:
            if not (self.text or self.calls):
                raise Unanswered(body)
            self._finish("stop")

    def end_of_stream(self) -> None:
        if self.finish_reason is None and self.ended:
            if not (self.text or self.calls):
                raise Fault("invalid_response")
            self._finish("stop")
        super().end_of_stream()

    def tokens(self) -> Tokens:
        usage = self.usage
        read = count_at(usage, "prompt_tokens_details", "cached_tokens")
        prompt, written = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
        if prompt and (in_all := count_at(usage, "total_tokens") or 0) > prompt:
            # xAI and Gemini bill reasoning as output, but count it in the total alone.
            written = max(written or 0, in_all - prompt)
        return Tokens(
            prompt,
            written,
            read or count_at(usage, "prompt_cache_hit_tokens") or 0,
            count_at(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
        )

    def blocks(self) -> list[Any]:
        added: dict[str, Any] = {}
        if self._details:
            added["reasoning_details"] = [
                {
                    name: "".join(value) if name == _piecemeal(detail) else value
                    for name, value in detail.items()
                }
                for detail in self._details
            ]
        elif self._reasoning_field:
            added[self._reasoning_field] = "".join(self.reasoning)
        return [added, *self._added_to_calls] if added or any(self._added_to_calls) else []

    def _read(self, completion: _Completion, data: bytes) -> None:
        if completion.error or completion.object == "error":
            raise Unanswered(data)
        self.model = completion.model or self.model
        self.usage = completion.usage or self.usage
        if not completion.choices:
            return
        choice = completion.choices[0]
        if choice.error or choice.finish_reason in _BROKEN_OFF:
            raise Unanswered(data)
        if choice.delta is not None:
            self._add(choice.delta, streamed=True)
        elif choice.message is not None:
            self._add(choice.message, streamed=False)
        if choice.finish_reason:
            self._finish(_FINISH.get(choice.finish_reason, "other"))
            self.hit_stop_string = self.finish_reason == "stop" and (
                "stop_sequence" in (choice.finish_reason, choice.native_finish_reason, choice.stop_reason)
                or (choice.stop_reason or choice.matched_stop) in self._stop_strings
            )

    def _finish(self, reason: FinishReason) -> None:
        self.finish_reason = "content_filter" if self._refused else reason

    def _add(self, message: _Message, *, streamed: bool) -> None:
        if isinstance(thought := message.reasoning_content or message.reasoning, str):
            self._reasoning_field = "reasoning_content" if message.reasoning_content else "reasoning"
        content = message.content
        if isinstance(content, list):
            thought = thought or "".join(_text(part.thinking) for part in content)
            content = _text(content)
        self._refused |= bool(message.refusal)
        self.add_text(content or message.refusal)
        for call in message.tool_calls or ():
            self._add_to_call(call, streamed)
        if isinstance(thought, str):
            self.add_reasoning(thought)
        for detail in message.reasoning_details or ():
            self._add_detail(detail, streamed)

    def _add_to_call(self, piece: _Call, streamed: bool) -> None:
        function = piece.function or _Function()
        place = self._open_calls.get(piece.index) if streamed else None
        if place is None or (function.name and _begins_anew(piece, self.calls[place])):
            place = self._open_calls[piece.index] = len(self.calls)
            self._added_to_calls.append({})
            self.add_call(piece.id, function.name)
        call = self.calls[place]
        call.id, call.name = call.id or piece.id or "", call.name or function.name or ""
        if piece.extra_content is not None:
            self.count_unjudged(len(str(piece.extra_content)))
            self._added_to_calls[place] = {"extra_content": piece.extra_content}
        self.add_arguments(call, function.arguments)

    def _add_detail(self, detail: dict[str, Any], streamed: bool) -> None:
        name, last = _piecemeal(detail), self._details[-1] if self._details else {}
        piece = str(detail.pop(name, None) or "") if name else ""
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if name and streamed and same and not last.get("signature"):
            last[name].append(piece)
            last |= {key: value for key, value in detail.items() if value}
            self.count_unjudged(len(piece) + 1)
        else:
            self._details.append(detail | {name: [piece]} if name else detail)
            self.count_unjudged(ITEM_SIZE + len(piece) + len(str(detail)))


def _begins_anew(piece: _Call, open_call: DraftCall) -> bool:
    """Some servers give every call the same index, or none, and some repeat its name in every piece."""
    return piece.id != open_call.id if piece.id and open_call.id else piece.index is None


def _piecemeal(detail: dict[str, Any]) -> str | None:
    return _PIECEMEAL.get(str(detail.get("type")))


def _text(content: str | list[_Part] | None) -> str:
    if isinstance(content, list):
        return "".join(part.text for part in content if part.type == "text")
    return content or ""
