"""Ollama's own /api/chat. Its OpenAI-style route can neither size the context nor refuse to cut a prompt."""

import re
from typing import Any

from msgspec import Struct

from runstone.engine.domain.generation import FinishReason, ModelRequest
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Adapter, Answer, Fields, chosen, token_count
from runstone.engine.providers.failure import Fault

# Ollama's own default depends on the machine's memory, and so would the scores.
DEFAULT_CONTEXT_TOKENS = 8192

_FINISH: dict[str | None, FinishReason] = {"stop": "stop", "length": "length"}


class _Message(Struct):
    content: str = ""
    thinking: str | None = None


class _Response(Struct):
    message: _Message
    done: bool
    done_reason: str | None = None
    model: Any = None
    prompt_eval_count: Any = None
    eval_count: Any = None


class Ollama(Adapter):
    probe_path = "/api/tags"

    def lacks(self, model: str, listing: bytes) -> bool:
        # Only the last part is compared, since the list drops the default host and namespace.
        name = model.lower().rpartition("/")[2]
        tagged = name if ":" in name else f"{name}:latest"
        listed = re.search(rf'["/]{re.escape(tagged)}"'.encode(), listing, re.IGNORECASE)
        # A cloud model need not be pulled.
        return not (listed or tagged.endswith("cloud"))

    def path(self, model: str) -> str:
        return "/api/chat"

    def fields(self, model: str, request: ModelRequest) -> Fields:
        settings = request.settings
        return chosen(
            model=model,
            stream=False,
            # Otherwise Ollama drops the start of a long prompt, or of a long answer's context, and says 200.
            truncate=False,
            shift=False,
            think=False if settings.reasoning_effort == "none" else settings.reasoning_effort,
            format=request.response_schema,
            options=chosen(
                num_ctx=settings.context_tokens or self.provider.context_tokens or DEFAULT_CONTEXT_TOKENS,
                num_predict=settings.max_tokens,
                temperature=settings.temperature,
                top_p=settings.top_p,
                seed=settings.seed,
                stop=list(settings.stop) or None,
            ),
        )

    def answer(self, body: bytes, sent: Fields) -> Answer | None:
        response = decode_json(body, _Response)
        if not response.done:
            return None
        # Releases that predate `truncate` cut the prompt to exactly the window.
        if (token_count(response.prompt_eval_count) or 0) >= sent["options"]["num_ctx"]:
            raise Fault("context_overflow")
        return Answer(
            text=response.message.content,
            finish_reason=_FINISH.get(response.done_reason, "other"),
            reasoning=response.message.thinking,
            model=response.model,
            input_tokens=response.prompt_eval_count,
            output_tokens=response.eval_count,
        )
