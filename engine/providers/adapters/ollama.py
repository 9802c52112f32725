"""Ollama's own /api/chat. Its OpenAI-style route can neither size the context nor refuse to cut a prompt."""

import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.generation import Message
from runstone.engine.providers.adapters.base import Adapter, Fields, arguments_object, chosen
from runstone.engine.providers.adapters.ollama_reader import OllamaReader
from runstone.engine.providers.adapters.reader import ReplyReader, count_at
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.traits import Traits

# The window holds prompt, thinking and answer. Ollama's own default depends on the machine, and so would the
# scores. All of a model's maximum is not asked for at once, since the memory for it is taken up front.
THINKING_WINDOW = 131_072
PLAIN_WINDOW = 32_768
LEAST_WINDOW = 8192


class Ollama(Adapter):
    """Ollama reuses the start of the last prompt unasked."""

    protocol = "ollama"
    probe_path = "/api/tags"

    @classmethod
    def lacks(cls, model: str, listing: bytes) -> bool:
        # Only the last part is compared, since the list drops the default host and namespace.
        name = model.lower().rpartition("/")[2]
        tagged = name if ":" in name else f"{name}:latest"
        listed = re.search(rf'["/]{re.escape(tagged)}"'.encode(), listing, re.IGNORECASE)
        # A cloud model need not be pulled.
        return not (listed or tagged.endswith("cloud"))

    @classmethod
    def description_query(cls, model: str) -> tuple[str, bytes]:
        return "/api/show", msgspec.json.encode({"model": model})

    @classmethod
    def traits_in(cls, description: Any) -> Traits:
        shown = msgspec.convert(description, _Shown)
        facts = shown.model_info or {}
        lengths = (count_at(facts, name) for name in facts if re.fullmatch(r"[^.]+\.context_length", name))
        thinks = not shown.capabilities or "thinking" in shown.capabilities
        return Traits(max_context_tokens=next(lengths, None), thinking=None if thinks else "never")

    def path(self) -> str:
        return "/api/chat"

    def fields(self) -> Fields:
        settings = self.request.settings
        effort = settings.reasoning_effort
        switched = effort == "none" or (effort and self.traits.thinking == "switch")
        return chosen(
            model=self.model,
            stream=self.traits.streams,
            # Otherwise Ollama drops the start of a long prompt, or of a long answer's context, and says 200.
            truncate=False,
            shift=False,
            think=effort != "none" if switched else effort,
            format=self.request.response_schema,
            options=chosen(
                num_ctx=self._chosen_window() or self._default_window(),
                num_predict=settings.max_tokens,
                temperature=settings.temperature,
                top_p=settings.top_p,
                seed=settings.seed,
                stop=list(settings.stop) or None,
            ),
        )

    def prompt(self) -> Fields:
        names = self.called_names()
        messages = [self._turn(message, names) for message in self.request.messages]
        return chosen(messages=messages, tools=self.request.tools or None)

    def reader(self, sent: Fields) -> ReplyReader:
        return OllamaReader(sent["options"]["num_ctx"], has_tools=bool(self.request.tools))

    def corrected_by(self, fault: Fault) -> Traits:
        if fault.code == "out_of_memory" and not self._chosen_window():
            window = self._default_window()
            if window > LEAST_WINDOW:
                return replace(self.traits, max_context_tokens=max(LEAST_WINDOW, window // 2))
        if fault.refuses_request and fault.mentions(r"think value \S+ is not supported for this model"):
            return replace(self.traits, thinking="switch")
        return super().corrected_by(fault)

    def _chosen_window(self) -> int | None:
        return self.request.settings.context_tokens or self.provider.context_tokens

    def _default_window(self) -> int:
        window = PLAIN_WINDOW if self.traits.thinking == "never" else THINKING_WINDOW
        # A generous guess at the prompt's tokens. Doubling is rare, which matters: it reloads the model.
        prompt = len(msgspec.json.encode(self.prompt())) // 2
        needed = prompt + (self.request.settings.max_tokens or window // 2)
        while window < needed:
            window *= 2
        return min(window, self.traits.max_context_tokens or window)

    def _turn(self, message: Message, names: dict[str | None, str]) -> Fields:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_object(call)}}
            for call in message.tool_calls
        ]
        return chosen(
            role=message.role,
            content=message.content,
            thinking="".join(self.own_blocks(message)) or None,
            tool_calls=calls or None,
            tool_call_id=message.tool_call_id,
            tool_name=names.get(message.tool_call_id),
        )


class _Shown(Struct):
    model_info: Fields | None = None
    capabilities: list[str] | None = None
