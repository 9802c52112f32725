"""The Gemini API's generateContent."""

from typing import Any
from urllib.parse import quote

from msgspec import Struct, field

from runstone.engine.domain.generation import FinishReason, ModelRequest
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Adapter, Answer, Fields, chosen, texts_of, token_total
from runstone.engine.providers.failure import Fault

_FINISH: dict[str | None, FinishReason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    "SAFETY": "content_filter",
    "RECITATION": "content_filter",
    "BLOCKLIST": "content_filter",
    "PROHIBITED_CONTENT": "content_filter",
    "SPII": "content_filter",
    "ESCALATION": "content_filter",
}
# With no text, these say nothing about the model.
_UNEXPLAINED = (None, "FINISH_REASON_UNSPECIFIED", "OTHER", "MALFORMED_RESPONSE")


class _Part(Struct):
    text: str = ""
    thought: bool = False


class _Content(Struct):
    parts: list[_Part] = field(default_factory=list)


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Response(Struct, rename="camel"):
    candidates: list[_Candidate] = field(default_factory=list)
    prompt_feedback: _Feedback = field(default_factory=_Feedback)
    usage_metadata: Any = None
    model_version: Any = None


class GoogleAI(Adapter):
    # v1beta serves all that v1 does, and the preview models too.
    probe_path = "/v1beta/models"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def path(self, model: str) -> str:
        return f"/v1beta/models/{quote(model.removeprefix('models/'), safe='')}:generateContent"

    def fields(self, model: str, request: ModelRequest) -> Fields:
        settings, schema = request.settings, request.response_schema
        config = chosen(
            temperature=settings.temperature,
            topP=settings.top_p,
            maxOutputTokens=settings.max_tokens,
            seed=settings.seed,
            stopSequences=list(settings.stop) or None,
            responseMimeType=None if schema is None else "application/json",
            responseJsonSchema=schema,
        )
        if effort := settings.reasoning_effort:
            config["thinkingConfig"] = (
                {"thinkingBudget": 0} if effort == "none" else {"thinkingLevel": effort.upper()}
            )
        return chosen(generationConfig=config or None)

    def prompt(self, request: ModelRequest) -> Fields:
        system = [{"text": text} for text in texts_of(request, "system") if text]
        return chosen(
            systemInstruction={"parts": system} if system else None,
            contents=[{"role": "user", "parts": [{"text": text}]} for text in texts_of(request, "user")],
        )

    def answer(self, body: bytes, sent: Fields) -> Answer | None:
        response = decode_json(body, _Response)
        candidate = response.candidates[0] if response.candidates else _Candidate()
        parts, blocked = candidate.content.parts, response.prompt_feedback.block_reason
        if candidate.finish_reason == "PUP_LIMITED_DISABLED":
            raise Fault("forbidden", "The account is limited or disabled under the Prohibited Use Policy.")
        if not (parts or blocked) and candidate.finish_reason in _UNEXPLAINED:
            return None
        return Answer(
            text="".join(part.text for part in parts if not part.thought),
            finish_reason="content_filter" if blocked else _FINISH.get(candidate.finish_reason, "other"),
            reasoning="".join(part.text for part in parts if part.thought),
            model=response.model_version,
            input_tokens=token_total(response.usage_metadata, "promptTokenCount"),
            # Thoughts are billed as output, but counted apart.
            output_tokens=token_total(response.usage_metadata, "candidatesTokenCount", "thoughtsTokenCount"),
        )
