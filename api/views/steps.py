"""What happened inside an episode: its steps, its events and its trace."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from runstone.api.views.common import Page, Problem
from runstone.engine.domain.challenge import Visibility
from runstone.engine.domain.events import WorkEnding
from runstone.engine.domain.generation import Message, ToolCall, Usage
from runstone.engine.domain.verdict import DimensionMark, VerdictKind
from runstone.sandbox.python.profile import ExecutionStatus


class SandboxRun(Struct, frozen=True, omit_defaults=True):
    """The output is null where it is private, erased or not asked for."""

    status: ExecutionStatus
    stdout: str | None
    stderr: str | None
    exit_code: int | None = None
    duration_ms: int | None = None
    out_of_memory: bool = False


class Step(Struct, frozen=True, omit_defaults=True):
    """A failed step has `error`, and no verdict or score. What the reader may not see is null or absent.

    `extracted` is what the judge read as the answer, and `extraction_rule` names the rule that found it.
    `repeat` counts from 1, in an episode that has several. A trial has `turns` and `restores`.
    """

    step: int
    case_id: str
    visibility: Visibility
    passed: bool | None
    score: float | None
    verdict: VerdictKind | None
    sandbox: SandboxRun | None
    extracted: str | None
    expected: str | None
    tags: dict[str, str] | None
    repeat: int | None = None
    error: Problem | None = None
    reason: str | None = None
    breakdown: tuple[DimensionMark, ...] = ()
    prompt: str | None = None
    answer: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None
    extraction_rule: str | None = None
    usage: Usage | None = None
    settings_sent: dict[str, Any] | None = None
    turns: int | None = None
    restores: int | None = None
    harness_failure: WorkEnding | None = None
    diverged_at: int | None = None


class StepFilter(Struct, frozen=True):
    """`search` is looked for in case ids, and in the tags and texts of the cases that the reader may see."""

    passed: bool | None = None
    unscored: bool | None = None
    search: str | None = None


EVERY_STEP = StepFilter()


class StepDetail(Struct, frozen=True):
    """One step, with its case and the program that was found in its answer.

    `source` is what ran, where that is more than the program: its lines are those that a traceback cites.
    `earlier_turns` came before the step's `prompt`: worked examples, and the case's own chat.
    """

    step: Step
    program: str | None = None
    input: str | None = None
    expected: str | None = None
    check: str | None = None
    also_accepted: tuple[str, ...] = ()
    source: str | None = None
    earlier_turns: tuple[Message, ...] = ()


class EpisodeEvent(Struct, frozen=True):
    """`version` is its place in the episode, `position` in the log. A private verdict shows no time."""

    version: int
    type: str
    data: dict[str, Any]
    position: int | None = None
    time: datetime | None = None


class Call(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """`content_commitment` is the salted hash of the request and reply, and `hash` that of their event."""

    version: int
    kind: Literal["model", "trial", "judge", "sandbox", "checker"]
    task: int | None = None
    step: int | None = None
    model: str | None = None
    answered_by: str | None = None
    outcome: str
    started_at: datetime
    duration_ms: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    retries: int | None = None
    hash: str
    content_commitment: str | None = None


class Trace(Page[Call], frozen=True):
    """Not `complete` while the episode is open, or if a call went unrecorded or is withheld."""

    complete: bool
    incomplete_because: Literal["running", "interrupted", "private_calls_withheld"] | None
