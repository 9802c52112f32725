"""The run protocol, by which a user's own machine calls the model."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from runstone.api.views.common import Request
from runstone.api.views.episodes import Episode, NewEpisode
from runstone.api.views.steps import Step
from runstone.engine.domain.generation import (
    FinishReason,
    GenerationSettings,
    Message,
    ProviderType,
    Tool,
    ToolCall,
)

_Count = Annotated[int, Meta(ge=0, le=10**9)]


class NewRun(NewEpisode, frozen=True, kw_only=True):
    """`model` is the provider's own name for it. The episode's model is PROVIDER:MODEL."""

    provider: ProviderType


class Claim(Struct, frozen=True):
    claim_id: str
    messages: tuple[Message, ...]
    settings: GenerationSettings
    case_ids: list[str]
    expires_at: datetime
    tools: tuple[Tool, ...] = ()
    repeat: int = 1


class Answer(Request, frozen=True):
    claim_id: str
    answer: str
    finish_reason: FinishReason = "stop"
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    latency_ms: _Count = 0
    tool_calls: tuple[ToolCall, ...] = ()


class Answered(Struct, frozen=True):
    """`steps` holds the task's verdicts that were reached within the wait."""

    claim_id: str
    steps: list[Step]
    episode: Episode
