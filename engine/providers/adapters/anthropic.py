"""Anthropic's Messages API."""

from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from runstone.engine.domain.generation import Message
from runstone.engine.providers.adapters.anthropic_reader import MessageReader
from runstone.engine.providers.adapters.base import Adapter, Fields, arguments_object, chosen, schema_of
from runstone.engine.providers.adapters.reader import count_at
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.traits import Traits

API_VERSION = "2026-10-21"
# The last version that takes `temperature` and `top_p`.
SAMPLING_API_VERSION = "2023-06-01"
# The API demands a limit. Where a model's own is unknown this is tried, and a refusal names the right one.
GUESSED_MAX_TOKENS = 128_000

# For models that take a number of thinking tokens and no level.
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_576, "xhigh": 32_768, "max": GUESSED_MAX_TOKENS}
_LEAST_BUDGET = 1024
_CACHED = {"cache_control": {"type": "ephemeral"}}
_OF_LIMIT = r"max_?(completion_|output_)?tokens|output tokens|in the (completion|output)"
_STATED_LIMIT = r"max_tokens: \d+ > (\d{1,9})|(?:at most|exceeds the model limit of) (\d{4,9})"
_STATED_ROOM = r"exceed context limit: (\d{1,9}) \+ \d+ > (\d{1,9})"


class Anthropic(Adapter):
    protocol = "anthropic"
    probe_path = "/v1/models"

    @classmethod
    def headers(cls, key: str | None) -> dict[str, str]:
        # Anthropic's SDK sends a bearer token; some gateways read only the older header.
        return super().headers(key) | chosen(**{"anthropic-version": API_VERSION, "x-api-key": key})

    @classmethod
    def description_query(cls, model: str) -> tuple[str, None]:
        return f"/v1/models/{quote(model, safe='')}", None

    @classmethod
    def traits_in(cls, description: Any) -> Traits:
        def supports(*path: str) -> bool:
            found = description
            for key in ("capabilities", *path, "supported"):
                found = found.get(key) if isinstance(found, dict) else None
            return found is True

        adaptive, enabled, disabled, between_tools = (
            supports("thinking", "types", name)
            for name in ("adaptive", "enabled", "disabled", "between_tools")
        )
        return Traits(
            max_output_tokens=count_at(description, "max_tokens") or None,
            thinking="level" if adaptive else "budget" if enabled else None,
            budget_efforts=tuple(effort for effort in _BUDGETS if supports("effort", effort)),
            thinking_off="between_tools" if between_tools and not disabled else "disabled",
        )

    def own_headers(self) -> dict[str, str]:
        settings = self.request.settings
        sampled = settings.temperature is not None or settings.top_p is not None
        return {"anthropic-version": SAMPLING_API_VERSION} if sampled else {}

    def path(self) -> str:
        return "/v1/messages"

    def fields(self) -> Fields:
        settings, schema, traits = self.request.settings, self.request.response_schema, self.traits
        limit = settings.max_tokens or self._default_limit()
        thinking, effort = self._thinking(limit)
        output = chosen(
            effort=effort, format=None if schema is None else {"type": "json_schema", "schema": schema}
        )
        return chosen(
            model=self.model,
            max_tokens=limit,
            stream=traits.streams or None,
            temperature=settings.temperature,
            top_p=settings.top_p,
            stop_sequences=list(settings.stop) or None,
            thinking=thinking,
            output_config=output or None,
        )

    def prompt(self) -> Fields:
        system, turns = self.system_and_turns()
        messages: list[Fields] = []
        for message in turns:
            role, blocks = "assistant" if message.role == "assistant" else "user", self._blocks(message)
            # The results of one turn's calls must all be in the next.
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": blocks})
        if self.cache_key and messages and messages[-1]["role"] == "user":
            messages[-1]["content"][-1] |= _CACHED
        elif not self.may_go_on:
            for turn in messages:
                match turn["content"]:
                    case [{"type": "text", "text": text}]:
                        turn["content"] = text
        tools = [
            chosen(name=f.name, description=f.description, input_schema=schema_of(f), strict=f.strict)
            for f in (tool.function for tool in self.request.tools)
        ]
        return chosen(system="\n\n".join(system) or None, tools=tools or None, messages=messages)

    def reader(self, sent: Fields) -> MessageReader:
        return MessageReader()

    def corrected_by(self, fault: Fault) -> Traits:
        traits = self.traits
        if self.request.settings.max_tokens is None and (lowered := self._with_lower_limit(fault)):
            return lowered
        refused_effort = fault.code == "setting_refused" and fault.setting == "reasoning_effort"
        if refused_effort and traits.thinking is None and fault.mentions("adaptive|effort parameter"):
            return replace(traits, thinking="budget")
        return super().corrected_by(fault)

    def _default_limit(self) -> int:
        return self.traits.room_tokens or self.traits.max_output_tokens or GUESSED_MAX_TOKENS

    def _with_lower_limit(self, fault: Fault) -> Traits | None:
        """The limit that the refusal names, or else half of ours. None if ours was not the trouble."""
        limit = self._default_limit()
        if fault.code == "context_overflow" and fault.mentions(rf"\b{limit}\b") and fault.mentions(_OF_LIMIT):
            stated = fault.mentions(_STATED_ROOM)
            room = int(stated[2]) - int(stated[1]) if stated else limit // 2
            return replace(self.traits, room_tokens=room) if room > _LEAST_BUDGET else None
        if fault.refuses_request and fault.mentions(_OF_LIMIT):
            stated = fault.mentions(_STATED_LIMIT)
            most = int(stated[1] or stated[2]) if stated else limit // 2
            return replace(self.traits, max_output_tokens=most) if most > _LEAST_BUDGET else None
        return None

    def _thinking(self, limit: int) -> tuple[Fields | None, str | None]:
        """The `thinking` field and the effort. Effort alone leaves thinking off on many models."""
        effort = self.request.settings.reasoning_effort
        if effort is None:
            return None, None
        if effort == "none":
            return {"type": self.traits.thinking_off}, None
        if self.traits.thinking != "budget":
            return {"type": "adaptive"}, effort
        # A quarter of the limit is left for the answer.
        budget = max(_LEAST_BUDGET, min(_BUDGETS[effort], limit * 3 // 4))
        level = effort if effort in self.traits.budget_efforts else None
        return {"type": "enabled", "budget_tokens": budget}, level

    def _blocks(self, message: Message) -> list[Any]:
        if message.role == "tool":
            result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
            return [result | chosen(content=message.content or None)]
        # The API refuses a text block that is blank.
        said = [{"type": "text", "text": message.content}] if message.content.strip() else []
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)}
            for call in message.tool_calls
        ]
        return self.own_blocks(message) or [*said, *calls]
