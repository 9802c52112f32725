"""Read Gemini's generated content. A whole response is read as a stream of one chunk."""

from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct, field

from runstone.engine.domain.generation import FinishReason
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Fields
from runstone.engine.providers.adapters.reader import ReplyReader, Tokens, count_at, total
from runstone.engine.providers.failure import Fault, Unanswered

_FINISH: dict[str | None, FinishReason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    # It stands only if the reply is not continued.
    "CONTINUATION": "length",
    "SAFETY": "content_filter",
    "RECITATION": "content_filter",
    "LANGUAGE": "content_filter",
    "BLOCKLIST": "content_filter",
    "PROHIBITED_CONTENT": "content_filter",
    "SPII": "content_filter",
    "ESCALATION": "content_filter",
    "MODEL_ARMOR": "content_filter",
}
# With no text, these say nothing about the model.
_UNEXPLAINED = ("FINISH_REASON_UNSPECIFIED", "OTHER", "MALFORMED_RESPONSE")
_PART_SIZE = 10


class _Call(Struct):
    id: str | None = None
    name: str | None = None
    args: Any = None


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    thought_signature: str = ""
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[Fields] = field(default_factory=list)


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None
    finish_message: str = ""
    continuation_token: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Response(Struct, rename="camel"):
    candidates: list[_Candidate] = field(default_factory=list)
    prompt_feedback: _Feedback = field(default_factory=_Feedback)
    usage_metadata: Any = None
    model_version: Any = None
    error: Any = None


class ContentReader(ReplyReader):
    # Resumes the reply from where it stands now.
    _token: str | None = None

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Fields] = []

    def event(self, data: bytes) -> None:
        self._read(decode_json(data, _Response), data)

    def whole(self, body: bytes) -> None:
        # A gateway that drops `alt=sse` gives the stream as one array.
        found = decode_json(body, _Response | list[_Response])
        for response in found if isinstance(found, list) else [found]:
            self._read(response, body)
        if isinstance(found, list) or self._token:
            self.end_of_stream()
        elif self.finish_reason is None:
            self._finish("OTHER", body)

    def end_of_stream(self) -> None:
        if self.finish_reason is None and self._token:
            self._finish("CONTINUATION", b"")
        super().end_of_stream()

    def tokens(self) -> Tokens:
        usage = self.usage
        # Thoughts are billed as output, but counted apart. A count of zero is left out.
        written = total(count_at(usage, "candidatesTokenCount"), count_at(usage, "thoughtsTokenCount"))
        prompt = count_at(usage, "promptTokenCount")
        output = 0 if written is None and prompt is not None and not self.began else written
        return Tokens(prompt, output, count_at(usage, "cachedContentTokenCount") or 0)

    def blocks(self) -> list[Any]:
        """Runs of plain text are joined. A signed part must stay as it came."""
        parts: list[Fields] = []
        for plain, run in groupby(self._parts, lambda part: part.keys() == {"text"}):
            if not plain:
                parts += run
            elif text := "".join(part["text"] for part in run):
                parts.append({"text": text})
        return parts

    def _read(self, response: _Response, data: bytes) -> None:
        if response.error:
            raise Unanswered(data)
        self.model = response.model_version or self.model
        self.usage = response.usage_metadata or self.usage
        if response.prompt_feedback.block_reason:
            self.finish_reason = "content_filter"
        for candidate in response.candidates[:1]:
            for raw in candidate.content.parts:
                self._add(raw)
            if candidate.continuation_token or (candidate.content.parts and not candidate.finish_reason):
                self._token = candidate.continuation_token
            if candidate.finish_reason == "MALFORMED_FUNCTION_CALL":
                self.add_unreadable_call(candidate.finish_message)
                self.interrupt("other")
            elif candidate.finish_reason:
                self._finish(candidate.finish_reason, data)

    def _add(self, raw: Fields) -> None:
        part = msgspec.convert(raw, _Part)
        self._parts.append(raw)
        self.count_unjudged(_PART_SIZE + len(part.thought_signature))
        (self.add_reasoning if part.thought else self.add_text)(part.text)
        if call := part.function_call:
            self.add_call(call.id, call.name, call.args)

    def _finish(self, reason: str, data: bytes) -> None:
        if reason == "PUP_LIMITED_DISABLED":
            raise Fault("forbidden", "The account is limited or disabled under the Prohibited Use Policy.")
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise Fault("bad_request", "A turn of the conversation lacks its thought signature.")
        if reason in _UNEXPLAINED and not self.began:
            raise Unanswered(data)
        self.finish_reason = _FINISH.get(reason, "other")
        if reason == "CONTINUATION" and self._token:
            self.continuation = {"continuationToken": self._token}
