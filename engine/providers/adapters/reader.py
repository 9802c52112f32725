"""What every protocol's reader provides: it builds one answer from a stream's events, or a whole body."""

from abc import ABC, abstractmethod
from typing import Any

import msgspec
from msgspec import Struct

from runstone.engine.domain.generation import MAX_ANSWER_BYTES, FinishReason, Reply
from runstone.engine.providers.failure import Fault

# The name of a call that the provider could not parse. Its arguments are all that the provider said of it.
UNREADABLE_CALL = "unreadable_call"

# Reasoning is not judged, so it may pass an answer's limit before the reply is stopped.
_MAX_UNJUDGED = 4 * MAX_ANSWER_BYTES
# What a call or a block counts for, so that endless empty ones also meet a limit.
ITEM_SIZE = 100
# For a provider that does not say how many tokens it used, whose calls would otherwise be free.
CHARACTERS_PER_TOKEN = 4
# After these the provider had most likely read the prompt, and was still at work on it.
_SILENCES = ("timeout", "overtime")


class TooLong(Exception):
    """The model has written more than is kept, so the rest is not read."""


class Tokens(Struct, frozen=True):
    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            total(self.input, other.input),
            total(self.output, other.output),
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.cache_write_1h + other.cache_write_1h,
        )

    @property
    def in_all(self) -> int:
        return (self.input or 0) + (self.output or 0)

    def or_estimated(self, asked: int, written: int) -> "Tokens":
        """Each missing count is made from the characters that were asked or written."""
        return msgspec.structs.replace(
            self,
            input=asked // CHARACTERS_PER_TOKEN if self.input is None else self.input,
            output=written // CHARACTERS_PER_TOKEN if self.output is None else self.output,
        )

    @classmethod
    def charged_for(cls, reply: Reply, asked: int) -> "Tokens":
        """The provider's counts, or else an estimate. `asked` is the size of the prompt."""
        usage, written = reply.usage, len(reply.text) + len(reply.reasoning or "")
        cached = usage.cache_read_tokens, usage.cache_write_tokens, usage.cache_write_1h_tokens
        counted = cls(usage.input_tokens, usage.output_tokens, *cached)
        return counted.or_estimated(asked, written + sum(len(call.arguments) for call in reply.tool_calls))


class DraftCall(Struct):
    id: str
    name: str
    arguments: list[str]


class ReplyReader(ABC):
    """`event` and `whole` raise Unanswered or msgspec.DecodeError for what is no part of an answer."""

    # Set once the provider has answered with a status of success.
    accepted = False
    # Set once the model has finished.
    finish_reason: FinishReason | None = None
    # Set once the stream has nothing more to give.
    ended = False
    interrupted = False
    hit_stop_string = False
    # What to add to the request to get the rest of an unfinished reply.
    continuation: dict[str, Any] | None = None
    # Unchecked: an odd figure or name must not lose the text.
    model: Any = None
    usage: Any = None
    # Characters of text and tool calls, and of all else.
    size = 0
    _unjudged_size = 0

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[DraftCall] = []

    @abstractmethod
    def event(self, data: bytes) -> None: ...

    @abstractmethod
    def whole(self, body: bytes) -> None: ...

    @abstractmethod
    def tokens(self) -> Tokens: ...

    @abstractmethod
    def blocks(self) -> list[Any]:
        """What the adapter needs to send this reply back as a turn of the conversation."""

    def end_of_stream(self) -> None:
        if self.finish_reason is None:
            raise Fault("connection_lost")

    @property
    def began(self) -> bool:
        return bool(self.text or self.reasoning or self.calls)

    def billed(self, asked: int, fault: str) -> Tokens | None:
        """What a response that is given up has cost. An error that came before any work is free."""
        tokens, was_cut = self.tokens(), self.accepted and fault == "connection_lost"
        if not (self.began or tokens.output or was_cut or fault in _SILENCES):
            return None
        return tokens.or_estimated(asked, self.size + sum(map(len, self.reasoning)))

    def interrupt(self, reason: FinishReason) -> None:
        self.finish_reason, self.interrupted, self.continuation = reason, True, None

    def add_text(self, piece: str | None) -> None:
        if piece:
            self.text.append(piece)
            self._count(len(piece))

    def add_reasoning(self, piece: str | None) -> None:
        if piece:
            self.reasoning.append(piece)
            self.count_unjudged(len(piece))

    def add_call(self, call_id: str | None, name: str | None, arguments: Any = None) -> DraftCall:
        self.calls.append(call := DraftCall(call_id or "", name or "", []))
        self._count(ITEM_SIZE + len(call.id) + len(call.name))
        self.add_arguments(call, arguments)
        return call

    def add_arguments(self, call: DraftCall, piece: Any) -> None:
        """`piece` is more of their text, or all of them as a JSON value."""
        if piece is not None and piece != "":
            call.arguments.append(piece if isinstance(piece, str) else msgspec.json.encode(piece).decode())
            self._count(len(call.arguments[-1]))

    def add_unreadable_call(self, words: str) -> None:
        self.calls.append(DraftCall("", UNREADABLE_CALL, [words]))

    def count_unjudged(self, size: int) -> None:
        self._unjudged_size += size
        if self._unjudged_size > _MAX_UNJUDGED:
            raise TooLong

    def _count(self, size: int) -> None:
        self.size += size
        if self.size > MAX_ANSWER_BYTES:
            raise TooLong


def count_at(document: Any, *path: str) -> int | None:
    """The count found by following these keys, if it is there and is one."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document if type(document) is int and 0 <= document < 2**31 else None


def total(*counts: int | None) -> int | None:
    """The sum of those counts that the provider gave."""
    given = [count for count in counts if count is not None]
    return sum(given) if given else None
