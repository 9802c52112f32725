"""Read one of Anthropic's messages."""

from typing import Any

from msgspec import Struct, field

from runstone.engine.domain.generation import FinishReason, ToolCall
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Fields, arguments_object
from runstone.engine.providers.adapters.reader import (
    ITEM_SIZE,
    DraftCall,
    ReplyReader,
    Tokens,
    count_at,
    total,
)
from runstone.engine.providers.failure import Unanswered

_FINISH: dict[str | None, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_WRITTEN = ("text", "thinking", "signature")


class _Message(Struct):
    content: list[Fields]
    stop_reason: str | None = None
    model: Any = None
    usage: Any = None


class _Delta(Struct):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: Fields = field(default_factory=dict)
    content_block: Fields = field(default_factory=dict)
    delta: _Delta = field(default_factory=_Delta)
    usage: Any = None
    error: Any = None


class _Block(Struct):
    """A block as it started, and the pieces of each field that is written bit by bit."""

    start: Fields
    pieces: dict[str, list[str]]
    call: DraftCall | None = None


class MessageReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}

    def event(self, data: bytes) -> None:
        event = decode_json(data, _Event)
        match event.type:
            case "content_block_delta" if block := self._blocks.get(event.index):
                for name in _WRITTEN:
                    self._write(block, name, getattr(event.delta, name))
                if block.call:
                    self.add_arguments(block.call, event.delta.partial_json)
            case "content_block_start":
                self._start(event.index, event.content_block, data)
            case "message_start":
                self.model = event.message.get("model")
                self._count_tokens(event.message.get("usage"))
                # So far it is a placeholder.
                self.usage.pop("output_tokens", None)
            case "message_delta":
                self._count_tokens(event.usage)
                if event.delta.stop_reason:
                    self._finish(event.delta.stop_reason)
            case "message_stop":
                self.ended = True
            case kind if event.error or kind in ("error", "content_block_delta"):
                raise Unanswered(data)

    def whole(self, body: bytes) -> None:
        message = decode_json(body, _Message)
        self.model, self.usage = message.model, message.usage
        for index, block in enumerate(message.content):
            self._start(index, block, body)
        if not (self.text or self.calls or message.stop_reason):
            raise Unanswered(body)
        self._finish(message.stop_reason)

    def tokens(self) -> Tokens:
        read = count_at(self.usage, "cache_read_input_tokens")
        written = count_at(self.usage, "cache_creation_input_tokens")
        everything = total(count_at(self.usage, "input_tokens"), read, written)
        for_an_hour = count_at(self.usage, "cache_creation", "ephemeral_1h_input_tokens") or 0
        return Tokens(everything, count_at(self.usage, "output_tokens"), read or 0, written or 0, for_an_hour)

    def blocks(self) -> list[Any]:
        return [block for block in map(_finished, self._blocks.values()) if _is_taken_back(block)]

    def _start(self, index: int, start: Fields, data: bytes) -> None:
        if not all(isinstance(start.get(name) or "", str) for name in (*_WRITTEN, "id", "name")):
            raise Unanswered(data)
        block = self._blocks[index] = _Block(start, {})
        self.count_unjudged(ITEM_SIZE + len(str(start.get("data", ""))))
        for name in _WRITTEN:
            self._write(block, name, start.get(name))
        if start.get("type") == "tool_use":
            block.call = self.add_call(start.get("id"), start.get("name"), start.get("input") or None)

    def _write(self, block: _Block, name: str, piece: str | None) -> None:
        if piece:
            block.pieces.setdefault(name, []).append(piece)
            if name == "text":
                self.add_text(piece)
            elif name == "thinking":
                self.add_reasoning(piece)
            else:
                self.count_unjudged(len(piece))

    def _count_tokens(self, usage: Any) -> None:
        """Later figures replace earlier ones, and null leaves them be."""
        given = (
            {name: count for name, count in usage.items() if count is not None}
            if isinstance(usage, dict)
            else {}
        )
        self.usage = (self.usage or {}) | given

    def _finish(self, stop_reason: str | None) -> None:
        self.finish_reason = _FINISH.get(stop_reason, "other")
        self.hit_stop_string = stop_reason == "stop_sequence"


def _finished(block: _Block) -> Fields:
    fields = block.start | {name: "".join(pieces) for name, pieces in block.pieces.items()}
    if block.call:
        fields["input"] = arguments_object(ToolCall("", "", "".join(block.call.arguments)))
    return fields


def _is_taken_back(block: Fields) -> bool:
    """The API writes blank text blocks, but refuses them."""
    return block.get("type") != "text" or bool((block.get("text") or "").strip())
