"""An episode's state, and how each event changes it."""

from array import array
from copy import copy
from typing import Literal, Self

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.generation import Usage

EpisodeStatus = Literal["queued", "running", "completed", "failed", "cancelled"]
OPEN_STATUSES = ("queued", "running")

# A step's phase. From UNSCORED on it is settled, and from WRONG on it is scored, for good.
PENDING, STARTED, UNSCORED, WRONG, PASSED = range(5)


class EpisodeState:
    """Changed in place, and kept in flat arrays so that a copy is cheap at a million steps."""

    def __init__(self, created: events.Created, time_us: int) -> None:
        self.spec = created.spec
        self.layout = Layout(created.task_sizes, created.spec.repeats)
        self.version = 1
        self.status: EpisodeStatus = "queued"
        self.opened_us = self.runner_seen_us = time_us
        self.attempt = 0
        self.attempt_is_live = False
        self.fruitless_attempts = 0
        self.forced = False
        self.disqualified = False

        self.phases = bytearray(self.layout.steps)
        self.points = array("I", [0]) * self.layout.steps
        self.executed_at = array("I", [0]) * self.layout.steps
        self.answered_at = array("I", [0]) * self.layout.calls
        self.settled = 0
        self.unanswered = self.layout.calls

        # Unanswered calls that were claimed: the claim's version, and when it expires.
        self.claims: dict[int, tuple[int, int]] = {}
        self.next_unclaimed = 0

        self.input_tokens = self.output_tokens = 0
        self.cost_nanodollars: int | None = None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    @property
    def deadline_us(self) -> int:
        return self.opened_us + self.spec.deadline_seconds * 1_000_000

    def unsettled_steps(self, call: int) -> list[int]:
        return [step for step in self.layout.steps_of(call) if self.phases[step] < UNSCORED]

    def draft(self) -> Self:
        twin = copy(self)
        twin.phases, twin.points = self.phases[:], self.points[:]
        twin.executed_at, twin.answered_at = self.executed_at[:], self.answered_at[:]
        twin.claims = self.claims.copy()
        return twin


def evolve(state: EpisodeState, event: events.Event, time_us: int) -> None:
    state.version += 1
    match event:
        case events.StepStarted():
            state.phases[event.step] = STARTED
        case events.Judged():
            state.phases[event.step] = PASSED if event.kind == "passed" else WRONG
            state.points[event.step] = event.points
            state.settled += 1
            state.fruitless_attempts = 0
        case events.ModelResponded():
            state.answered_at[event.call] = state.version
            state.unanswered -= 1
            state.claims.pop(event.call, None)
            state.runner_seen_us = time_us
            state.fruitless_attempts = 0
            if not event.copied:
                _spend(state, event.usage)
        case events.SandboxResult():
            state.executed_at[event.step] = state.version
        case events.StepFailed():
            state.phases[event.step] = UNSCORED
            state.settled += 1
            state.fruitless_attempts = 0
        case events.TaskClaimed():
            state.status = "running"
            state.claims[event.call] = (state.version, event.expires_us)
            state.next_unclaimed = max(state.next_unclaimed, event.call + 1)
            state.runner_seen_us = time_us
        case events.ClaimsReleased():
            _expire_claims(state, time_us)
        case events.AttemptStarted():
            state.status, state.attempt, state.attempt_is_live = "running", event.attempt, True
            state.fruitless_attempts += 1
        case events.AttemptReleased():
            state.attempt_is_live, state.fruitless_attempts = False, 0
        case events.Completed():
            state.status, state.attempt_is_live = "completed", False
        case events.Failed():
            state.status, state.attempt_is_live = "failed", False
        case events.Cancelled():
            state.status, state.attempt_is_live, state.forced = "cancelled", False, event.force
        case events.Resumed():
            state.status, state.opened_us, state.fruitless_attempts = "queued", time_us, 0
            state.settled -= state.phases.count(UNSCORED)
            state.phases = state.phases.replace(bytes([UNSCORED]), bytes([PENDING]))
            _expire_claims(state, time_us)
        case events.Disqualified():
            state.disqualified = True


def _spend(state: EpisodeState, usage: Usage) -> None:
    state.input_tokens += usage.input_tokens or 0
    state.output_tokens += usage.output_tokens or 0
    if usage.cost_nanodollars is not None:
        state.cost_nanodollars = (state.cost_nanodollars or 0) + usage.cost_nanodollars


def _expire_claims(state: EpisodeState, time_us: int) -> None:
    state.claims = {call: (version, 0) for call, (version, _) in state.claims.items()}
    state.runner_seen_us = time_us
