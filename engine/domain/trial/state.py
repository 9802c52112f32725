"""A trial's state, and how each event changes it. Its size does not depend on the number of turns."""

from typing import Self, assert_never, cast

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.events import Event, WorkEnding, trial
from runstone.engine.domain.generation import Usage
from runstone.engine.domain.verdict import Reward
from runstone.sandbox.workspace.task import TaskImages

_NOTHING = Usage()


def trial_id(episode_id: str, draw: int) -> str:
    return f"tr_{episode_id.removeprefix('ep_')}_{draw}"


def episode_of(stream: str) -> str | None:
    """None for a stream that is no trial's."""
    return f"ep_{stream[3:].rpartition('_')[0]}" if stream.startswith("tr_") else None


class TrialState(Struct, gc=False):
    """`worked_ms` is the time of its calls and commands. Waits, pauses and restores are not the agent's."""

    opened: trial.TrialOpened
    version: int = 1
    attempt: int = 0
    worker: str = ""
    attempt_is_live: bool = False
    fruitless_attempts: int = 0
    images: TaskImages | None = None
    turns: int = 0
    unanswered_calls: int = 0
    restores: int = 0
    usage: Usage = _NOTHING
    worked_ms: int = 0
    paused: trial.TrialPaused | None = None
    ending: WorkEnding | None = None
    reward: Reward | None = None
    # Versions in the stream, or 0.
    last_turn_at: int = 0
    paused_at: int = 0
    files_at: int = 0
    harness_ended_at: int = 0
    answer_at: int = 0
    has_all_files: bool = False
    diverged_at: int | None = None

    @property
    def private(self) -> bool:
        return self.opened.private

    @property
    def is_over(self) -> bool:
        return self.reward is not None or self.answer_at > 0

    @property
    def needs_worker(self) -> bool:
        return not self.is_over and self.paused is None

    def draft(self) -> Self:
        return replace(self)


def evolve_trial(state: TrialState, event: Event, time_us: int = 0) -> None:
    state.version += 1
    match event := cast("trial.TrialEvent", event):
        case trial.TurnTaken():
            state.turns, state.last_turn_at = state.turns + 1, state.version
            state.usage, state.unanswered_calls = summed(state.usage, event.usage), event.calls
            state.worked_ms = event.worked_ms or state.worked_ms + event.usage.latency_ms
            state.fruitless_attempts = 0
        case trial.CallAnswered():
            state.unanswered_calls -= 1
            state.worked_ms += event.duration_ms
            state.fruitless_attempts = 0
        case trial.TrialTaken():
            state.attempt, state.worker, state.attempt_is_live = event.attempt, event.worker, True
            state.fruitless_attempts += 1
        case trial.TrialReleased():
            state.attempt_is_live = False
            state.fruitless_attempts -= not event.broken
        case trial.ImagesUsed():
            state.images = event.images
        case trial.TrialRestored():
            state.restores += 1
        case trial.TrialPaused():
            state.paused, state.paused_at, state.attempt_is_live = event, state.version, False
        case trial.TrialResumed():
            state.paused, state.fruitless_attempts = None, 0
        case trial.WorkEnded():
            state.ending = event.ending
            if event.ending == "context_full":
                state.usage = replace(state.usage, finish_reason="length")
        case trial.HarnessEnded():
            state.harness_ended_at, state.worked_ms = state.version, event.worked_ms
            state.diverged_at = event.diverged_at
        case trial.AnswerLeft():
            state.answer_at, state.attempt_is_live = state.version, False
            # The answer is the harness's own, and whole even if one of its calls was cut short.
            state.usage = replace(state.usage, finish_reason="stop", hit_stop_string=False)
        case trial.FilesKept():
            state.files_at, state.has_all_files = state.version, event.complete
        case trial.TrialGraded():
            state.reward, state.attempt_is_live = event.reward, False
        case trial.TrialOpened() | trial.TokensCounted():
            pass
        case _:
            assert_never(event)


def summed(earlier: Usage, later: Usage) -> Usage:
    """A reply that was cut short marks the sum, since the setting that cut it then took effect."""

    def total(one: int | None, other: int | None) -> int | None:
        return other if one is None else one + (other or 0)

    return Usage(
        finish_reason="length" if earlier.finish_reason == "length" else later.finish_reason,
        answered_by=later.answered_by or earlier.answered_by,
        input_tokens=total(earlier.input_tokens, later.input_tokens),
        output_tokens=total(earlier.output_tokens, later.output_tokens),
        cost_nanodollars=total(earlier.cost_nanodollars, later.cost_nanodollars),
        latency_ms=earlier.latency_ms + later.latency_ms,
        retries=earlier.retries + later.retries,
        hit_stop_string=earlier.hit_stop_string or later.hit_stop_string,
        cache_read_tokens=earlier.cache_read_tokens + later.cache_read_tokens,
        cache_write_tokens=earlier.cache_write_tokens + later.cache_write_tokens,
        cache_write_1h_tokens=earlier.cache_write_1h_tokens + later.cache_write_1h_tokens,
    )
