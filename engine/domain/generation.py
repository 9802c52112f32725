"""What is asked of a model and what comes back, whatever the provider."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

ProviderType = Literal["openai-compatible", "openai", "anthropic", "google-ai", "ollama"]
FinishReason = Literal["stop", "length", "content_filter", "other"]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

MAX_ANSWER_BYTES = 4_000_000

_Stop = Annotated[str, Meta(min_length=1, max_length=200)]


class GenerationSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Only what the user chose: a setting left at None is never sent."""

    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    stop: Annotated[tuple[_Stop, ...], Meta(max_length=16)] = ()
    reasoning_effort: ReasoningEffort | None = None
    context_tokens: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None

    def normalised(self) -> "GenerationSettings":
        """The one spelling of these settings, so that equal settings have equal digests."""
        return GenerationSettings(
            temperature=None if self.temperature is None else self.temperature + 0.0,
            top_p=None if self.top_p is None else self.top_p + 0.0,
            max_tokens=self.max_tokens,
            seed=self.seed,
            stop=tuple(sorted(set(self.stop))),
            reasoning_effort=self.reasoning_effort,
            context_tokens=self.context_tokens,
        )


class Function(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`parameters` is a JSON Schema. Any name will do: adapters spell it as their provider allows."""

    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(Struct, frozen=True, tag_field="type", tag="function", forbid_unknown_fields=True):
    """A function that a model may call, as OpenAI spells it."""

    function: Function


class ToolCall(Struct, frozen=True):
    """`arguments` is the text that the model wrote, which should be a JSON object and may be anything."""

    id: str
    name: str
    arguments: str

    def parsed_arguments(self) -> dict[str, Any] | None:
        """None where they are not a JSON object."""
        try:
            return msgspec.json.decode(self.arguments.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            return None


class ProviderBlocks(Struct, frozen=True):
    """A reply in its protocol's own form, with the signed reasoning that must go back unchanged.

    It is JSON kept as text, so that storing it reorders no key and rounds no number.
    """

    protocol: str
    json: str


class Message(Struct, frozen=True, omit_defaults=True):
    """An assistant's message may call tools. A `tool` message is the result of the call `tool_call_id`."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    blocks: ProviderBlocks | None = None


class ModelRequest(Struct, frozen=True):
    """`response_schema` is a JSON Schema, for providers that can hold a reply to one.

    `conversation` names a chat that will be sent again with more turns, so that its provider caches it.
    """

    messages: tuple[Message, ...]
    settings: GenerationSettings = GenerationSettings()
    response_schema: dict[str, Any] | None = None
    tools: tuple[Tool, ...] = ()
    conversation: str | None = None


class Usage(Struct, frozen=True, omit_defaults=True):
    """The facts of one call that hold no text. None is a figure that the provider did not give."""

    finish_reason: FinishReason = "stop"
    answered_by: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_nanodollars: int | None = None
    latency_ms: int = 0
    retries: int = 0
    # True only where the provider says that one of the `stop` strings ended the reply.
    hit_stop_string: bool = False
    # The parts of `input_tokens` that were read from the provider's cache, and written to it.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # The part of those written that is kept for an hour, which costs more.
    cache_write_1h_tokens: int = 0


class Reply(Struct, frozen=True, omit_defaults=True):
    """`settings_sent` are the request's fields as they went over the wire, less messages and tools."""

    text: str
    usage: Usage = Usage()
    reasoning: str | None = None
    settings_sent: dict[str, Any] = {}
    tool_calls: tuple[ToolCall, ...] = ()
    blocks: ProviderBlocks | None = None

    def as_message(self) -> Message:
        """This reply as the next turn of its conversation."""
        return Message("assistant", self.text, self.tool_calls, blocks=self.blocks)
