"""What is asked of a model and what comes back, whatever the provider."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

ProviderType = Literal["openai-compatible", "openai", "anthropic", "google-ai", "ollama"]
FinishReason = Literal["stop", "length", "content_filter", "other"]

MAX_ANSWER_BYTES = 4_000_000

_Stop = Annotated[str, Meta(min_length=1, max_length=200)]


class GenerationSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Only what the user chose: a setting left at None is never sent."""

    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    stop: Annotated[tuple[_Stop, ...], Meta(max_length=16)] = ()
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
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


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class ModelRequest(Struct, frozen=True):
    """`response_schema` is a JSON Schema, for providers that can hold a reply to one."""

    messages: tuple[Message, ...]
    settings: GenerationSettings = GenerationSettings()
    response_schema: dict[str, Any] | None = None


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


class Reply(Struct, frozen=True, omit_defaults=True):
    """`settings_sent` are the request's fields as they went over the wire, less the messages."""

    text: str
    usage: Usage = Usage()
    reasoning: str | None = None
    settings_sent: dict[str, Any] = {}
