"""What a provider has let us know about one of its models."""

from typing import Literal

from msgspec import Struct


class Traits(Struct, frozen=True):
    """The defaults are the first guess. A model's description, or a refused request, corrects them."""

    streams: bool = True
    takes_stream_options: bool = True
    # Fields that only make a conversation cheaper or richer, such as a cache key.
    takes_hints: bool = True
    needs_responses_api: Literal["never", "with_tools", "always"] = "never"
    max_output_tokens: int | None = None
    max_context_tokens: int | None = None
    # What one long prompt leaves for its reply. Unlike the rest, it is not kept for the next call.
    room_tokens: int | None = None
    # How thinking is asked for. None where the provider has not said.
    thinking: Literal["level", "budget", "switch", "never"] | None = None
    # Anthropic's effort levels that go with a budget, and its name for no thinking.
    budget_efforts: tuple[str, ...] = ()
    thinking_off: str = "disabled"
