"""Chat Completions, as OpenAI serves it and as other servers copy it."""

from typing import Any

import msgspec
from msgspec.structs import replace

from runstone.engine.domain.generation import Message, ToolCall
from runstone.engine.providers.adapters.base import Adapter, Fields, arguments_object, chosen
from runstone.engine.providers.adapters.openai_reader import ChatReader
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.traits import Traits

_NEEDS_RESPONSES = (
    r"v1/responses|responses (api|endpoint)|not a chat model|chatCompletion operation does not work"
    r"|not (supported|accessible) (in|via) the \S{0,4}chat/completions"
)


class ChatCompletions(Adapter):
    protocol = "chat-completions"
    probe_path = "/models"

    def path(self) -> str:
        return "/chat/completions"

    def fields(self) -> Fields:
        settings = self.request.settings
        fields = chosen(
            model=self.model,
            temperature=settings.temperature,
            top_p=settings.top_p,
            seed=settings.seed,
            stop=list(settings.stop) or None,
            reasoning_effort=settings.reasoning_effort,
        )
        if settings.max_tokens is not None:
            # Many compatible servers ignore OpenAI's newer name without a word.
            name = "max_completion_tokens" if self.provider.type == "openai" else "max_tokens"
            fields[name] = settings.max_tokens
        if self.request.response_schema is not None:
            schema = {"name": "reply", "strict": True, "schema": self.request.response_schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self.traits.streams:
            fields["stream"] = True
            if self.traits.takes_stream_options:
                fields["stream_options"] = {"include_usage": True}
        return fields

    def prompt(self) -> Fields:
        prompt: Fields = {"messages": [self._turn(message) for message in self.request.messages]}
        if self.request.tools:
            prompt["tools"] = self.request.tools
        if key := self.cache_key:
            if self.provider.type == "openai":
                prompt["prompt_cache_key"] = key
            elif self.model.startswith("anthropic/"):
                # Behind a gateway Claude caches only when asked. Other servers do it unasked.
                prompt["cache_control"] = {"type": "ephemeral"}
        return prompt

    def reader(self, sent: Fields) -> ChatReader:
        return ChatReader(self.request.settings.stop)

    def corrected_by(self, fault: Fault) -> Traits:
        traits = self.traits
        if (fault.refuses_request or fault.code == "model_not_found") and fault.mentions(_NEEDS_RESPONSES):
            for_tools = self.request.tools and fault.mentions(r"\btools\b")
            return replace(traits, needs_responses_api="with_tools" if for_tools else "always")
        if fault.refuses_request and traits.takes_stream_options and fault.mentions("stream_options"):
            return replace(traits, takes_stream_options=False)
        return super().corrected_by(fault)

    def _turn(self, message: Message) -> Fields:
        turn: Fields = {"role": message.role, "content": message.content}
        if message.role == "tool":
            return turn | {"tool_call_id": message.tool_call_id}
        # The blocks are the fields that the server added to the message, then to each of its calls.
        added, *added_to_calls = self.own_blocks(message) or [{}]
        if message.tool_calls:
            turn["content"] = message.content or None
            turn["tool_calls"] = [_call(call) for call in message.tool_calls]
            for call, more in zip(turn["tool_calls"], added_to_calls, strict=False):
                call |= more
        fields: Fields = turn | added
        return fields


def _call(call: ToolCall) -> dict[str, Any]:
    readable = call.arguments.strip() and call.parsed_arguments() is not None
    arguments = call.arguments if readable else msgspec.json.encode(arguments_object(call)).decode()
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
