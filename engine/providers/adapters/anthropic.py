"""Anthropic's Messages API."""

from typing import Any

from msgspec import Struct

from runstone.engine.domain.generation import FinishReason, ModelRequest
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Adapter, Answer, Fields, chosen, texts_of, token_total

API_VERSION = "2026-10-21"
# The last version that takes `temperature` and `top_p`.
SAMPLING_API_VERSION = "2023-06-01"
# The API demands a limit. This one leaves room to think, and a reply of that size needs no streaming.
DEFAULT_MAX_TOKENS = 16_384

_FINISH: dict[str | None, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


class _Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    model: Any = None
    usage: Any = None


class Anthropic(Adapter):
    probe_path = "/v1/models"

    def headers(self, key: str | None) -> dict[str, str]:
        # Anthropic's SDK sends a bearer token; some gateways read only the older header.
        return super().headers(key) | chosen(**{"anthropic-version": API_VERSION, "x-api-key": key})

    def headers_for(self, sent: Fields) -> dict[str, str]:
        return {"anthropic-version": SAMPLING_API_VERSION} if sent.keys() & {"temperature", "top_p"} else {}

    def path(self, model: str) -> str:
        return "/v1/messages"

    def fields(self, model: str, request: ModelRequest) -> Fields:
        settings, schema = request.settings, request.response_schema
        no_thinking = settings.reasoning_effort == "none"
        output = chosen(
            effort=None if no_thinking else settings.reasoning_effort,
            format=None if schema is None else {"type": "json_schema", "schema": schema},
        )
        return chosen(
            model=model,
            max_tokens=settings.max_tokens or DEFAULT_MAX_TOKENS,
            temperature=settings.temperature,
            top_p=settings.top_p,
            stop_sequences=list(settings.stop) or None,
            thinking={"type": "disabled"} if no_thinking else None,
            output_config=output or None,
        )

    def prompt(self, request: ModelRequest) -> Fields:
        return chosen(
            system="\n\n".join(texts_of(request, "system")) or None,
            messages=[message for message in request.messages if message.role != "system"],
        )

    def answer(self, body: bytes, sent: Fields) -> Answer | None:
        message = decode_json(body, _Message)
        if not message.content and message.stop_reason is None:
            return None
        return Answer(
            text="".join(block.text for block in message.content if block.type == "text"),
            finish_reason=_FINISH.get(message.stop_reason, "other"),
            reasoning="".join(block.thinking for block in message.content),
            model=message.model,
            input_tokens=token_total(
                message.usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
            ),
            output_tokens=token_total(message.usage, "output_tokens"),
        )
