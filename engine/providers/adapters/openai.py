"""Chat Completions, as OpenAI serves it and as other servers copy it."""

from typing import Any

from msgspec import Struct

from runstone.engine.domain.generation import FinishReason, ModelRequest
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Adapter, Answer, Fields, chosen, token_total

_FINISH: dict[str | None, FinishReason] = {
    None: "stop",
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "stop_sequence": "stop",
    "length": "length",
    "model_length": "length",
    "content_filter": "content_filter",
}
# The server broke off: what text there is says nothing about the model.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class _Part(Struct):
    type: str = "text"
    text: str = ""
    thinking: "str | list[_Part] | None" = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Completion(Struct):
    choices: list[_Choice]
    model: Any = None
    usage: Any = None
    error: Any = None


class OpenAICompatible(Adapter):
    probe_path = "/models"
    # Many compatible servers ignore OpenAI's newer name without a word.
    max_tokens_field = "max_tokens"

    def path(self, model: str) -> str:
        return "/chat/completions"

    def fields(self, model: str, request: ModelRequest) -> Fields:
        settings = request.settings
        fields = chosen(
            model=model,
            temperature=settings.temperature,
            top_p=settings.top_p,
            seed=settings.seed,
            stop=list(settings.stop) or None,
            reasoning_effort=settings.reasoning_effort,
        )
        if settings.max_tokens is not None:
            fields[self.max_tokens_field] = settings.max_tokens
        if request.response_schema is not None:
            schema = {"name": "reply", "strict": True, "schema": request.response_schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        return fields

    def answer(self, body: bytes, sent: Fields) -> Answer | None:
        completion = decode_json(body, _Completion)
        if completion.error or not completion.choices:
            return None
        choice = completion.choices[0]
        finish = _FINISH.get(choice.finish_reason, "other")
        if choice.finish_reason in _BROKEN_OFF or (choice.message is None and finish != "content_filter"):
            return None
        message = choice.message or _Message()
        if message.content is None and message.refusal is None and choice.finish_reason is None:
            return None
        reasoning = message.reasoning_content or message.reasoning
        if isinstance(message.content, list):
            reasoning = reasoning or "".join(_text(part.thinking) for part in message.content)
        return Answer(
            text=_text(message.content) or message.refusal or "",
            finish_reason="content_filter" if message.refusal else finish,
            reasoning=reasoning if isinstance(reasoning, str) else None,
            model=completion.model,
            input_tokens=token_total(completion.usage, "prompt_tokens"),
            output_tokens=token_total(completion.usage, "completion_tokens"),
        )


class OpenAI(OpenAICompatible):
    max_tokens_field = "max_completion_tokens"


def _text(content: str | list[_Part] | None) -> str:
    if isinstance(content, list):
        return "".join(part.text for part in content if part.type == "text")
    return content or ""
