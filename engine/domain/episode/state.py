"""An episode's state, and how each event changes it."""

from array import array
from typing import Self, assert_never, cast

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.episode.lifecycle import Lifecycle, Spending, advance
from runstone.engine.domain.generation import Usage

# A step's phase. From UNSCORED on it is settled, and from WRONG on it is scored, for good.
PENDING, STARTED, UNSCORED, WRONG, PASSED = range(5)

_NOTHING = Spending()
_WITHOUT_AN_ANSWER = ("no_answer", "no_program")


class EpisodeState(Lifecycle, kw_only=True):
    """Changed in place, and kept in flat arrays so that a copy is cheap at a million steps."""

    layout: Layout
    phases: bytearray
    points: "array[int]"
    # Versions in the stream, or 0: each step's sandbox result, and each draw's answer.
    executed_at: "array[int]"
    answered_at: "array[int]"
    unanswered: int
    settled: int = 0
    attempt: int = 0
    fruitless_attempts: int = 0
    forced: bool = False
    disqualified: bool = False
    runner_seen_us: int
    # The deadline's clock stands still while the episode is in a queue. It has counted `ran_us` so far.
    clock_started_us: int
    ran_us: int = 0
    # Unanswered draws that were claimed: the claim's version, and when it expires.
    claims: dict[int, tuple[int, int]]
    # Unanswered draws whose trials have a reply on record, and what each has spent.
    begun: dict[int, Spending]
    next_unclaimed: int = 0
    has_private_steps: bool = False
    cut_off: int = 0
    no_answer: int = 0
    # What its copied answers cost when they were drawn.
    copied_spending: Spending = _NOTHING
    tallied_at: int = 0
    took_effect: tuple[events.Cutoff, ...] = ()
    # Once an ending has put answers on a board, they stay in that entry, so `took_effect` is final.
    is_placed: bool = False

    @property
    def clock_runs(self) -> bool:
        """An own-machine run goes at its runner's pace, and so is never in the queue."""
        return self.attempt_is_live or self.takes_answers

    @property
    def deadline_us(self) -> int:
        """If the clock runs on."""
        return self.clock_started_us + self.spec.deadline_seconds * 1_000_000 - self.ran_us

    @property
    def has_answers_to_judge(self) -> bool:
        return any(at and self.unsettled_steps(draw) for draw, at in enumerate(self.answered_at))

    @property
    def trials_under_way(self) -> list[int]:
        """The draws whose trials have been opened, or are paused part way, and are still to be waited for."""
        if not self.spec.runs_trials:
            return []
        unanswered = (draw for draw, at in enumerate(self.answered_at) if not at)
        phases = ((draw, self.phases[self.layout.steps_of(draw).start]) for draw in unanswered)
        return [
            draw for draw, phase in phases if phase == STARTED or (phase == PENDING and draw in self.begun)
        ]

    @property
    def has_work_to_land(self) -> bool:
        return self.has_answers_to_judge or bool(self.trials_under_way)

    def unsettled_steps(self, draw: int) -> list[int]:
        return [step for step in self.layout.steps_of(draw) if self.phases[step] < UNSCORED]

    def draft(self) -> Self:
        return replace(
            self,
            phases=self.phases[:],
            points=self.points[:],
            executed_at=self.executed_at[:],
            answered_at=self.answered_at[:],
            claims=self.claims.copy(),
            begun=self.begun.copy(),
        )


def initial_state(created: events.Created, time_us: int) -> EpisodeState:
    layout, zero = Layout(created.task_sizes, created.spec.repeats), array("I", [0])
    return EpisodeState(
        spec=created.spec,
        opened_us=time_us,
        runner_seen_us=time_us,
        clock_started_us=time_us,
        layout=layout,
        phases=bytearray(layout.steps),
        points=zero * layout.steps,
        executed_at=zero * layout.steps,
        answered_at=zero * layout.draws,
        unanswered=layout.draws,
        claims={},
        begun={},
    )


def evolve(state: EpisodeState, event: events.Event, time_us: int) -> None:
    state.version += 1
    match event := cast("events.EpisodeEvent", event):
        case events.StepStarted():
            state.phases[event.step] = STARTED
            state.has_private_steps |= event.private
        case events.Judged():
            _settle(state, event.step, PASSED if event.kind == "passed" else WRONG)
            state.points[event.step] = event.points
            if event.kind in _WITHOUT_AN_ANSWER:
                state.no_answer += event.step == state.layout.steps_of(state.layout.draw_of(event.step)).start
        case events.SandboxResult():
            state.executed_at[event.step] = state.version
        case events.ModelResponded():
            advance(state, event, time_us)
            _take_answer(state, event, time_us)
        case events.StepFailed():
            _settle(state, event.step, UNSCORED)
        case events.TrialAdvanced():
            advance(state, event, time_us)
            state.begun[event.draw] = state.begun.get(event.draw, _NOTHING).plus(event.usage)
            state.fruitless_attempts = 0
        case events.JudgeResponded() | events.TokensLost():
            advance(state, event, time_us)
        case events.Created() | events.ModelFailed() | events.CheckerResult():
            pass
        case _:
            advance(state, event, time_us)
            _evolve_whole(state, event, time_us)


def _take_answer(state: EpisodeState, answer: events.ModelResponded, time_us: int) -> None:
    state.answered_at[answer.draw] = state.version
    state.unanswered -= 1
    state.claims.pop(answer.draw, None)
    state.begun.pop(answer.draw, None)
    state.runner_seen_us, state.fruitless_attempts = time_us, 0
    # A late answer joins the entry that the ending chose, and a resume must not take it out again.
    state.is_placed |= not state.is_open
    _note_cutoff(state, answer.usage)
    if answer.copied:
        state.copied_spending = state.copied_spending.plus(answer.usage)


def _evolve_whole(state: EpisodeState, event: events.Transition, time_us: int) -> None:
    match event:
        case events.TaskClaimed():
            state.claims[event.draw] = (state.version, event.expires_us)
            state.next_unclaimed = max(state.next_unclaimed, event.draw + 1)
            state.runner_seen_us = time_us
        case events.ClaimsReleased():
            _expire_claims(state, time_us)
        case events.AttemptStarted():
            state.attempt = event.attempt
            state.fruitless_attempts += 1
            # An attempt that died counts up to its last answer.
            _wind_clock(state, until_us=state.runner_seen_us, again_us=time_us)
        case events.AttemptReleased():
            state.fruitless_attempts = 0
            _wind_clock(state, until_us=time_us, again_us=time_us)
        case events.TimeQueued():
            state.ran_us, state.runner_seen_us = state.ran_us - event.milliseconds * 1000, time_us
        case events.Tallied():
            state.tallied_at = state.version
        case events.Completed() | events.Failed() | events.Cancelled():
            state.forced = _judges_no_more(event)
            state.took_effect = event.took_effect
            state.is_placed = state.unanswered < state.layout.draws or bool(state.begun)
        case events.LandingForced():
            state.forced = True
        case events.Resumed():
            state.fruitless_attempts, state.ran_us, state.clock_started_us = 0, 0, time_us
            state.forced = False
            state.settled -= state.phases.count(UNSCORED)
            state.phases = state.phases.replace(bytes([UNSCORED]), bytes([PENDING]))
            _expire_claims(state, time_us)
        case events.Disqualified():
            state.disqualified = True
        case _:
            assert_never(event)


def _judges_no_more(ending: events.Ending) -> bool:
    """Calls in flight still land, since they are paid for."""
    if isinstance(ending, events.Failed):
        return ending.stop_reason == "regrade_stopped"
    return isinstance(ending, events.Cancelled) and ending.force


def _wind_clock(state: EpisodeState, until_us: int, again_us: int) -> None:
    if not state.takes_answers:
        state.ran_us += max(0, until_us - state.clock_started_us)
        state.clock_started_us = again_us


def _settle(state: EpisodeState, step: int, phase: int) -> None:
    state.phases[step] = phase
    state.settled += 1
    state.fruitless_attempts = 0


def _note_cutoff(state: EpisodeState, usage: Usage) -> None:
    cutoff: events.Cutoff
    if usage.finish_reason == "length":
        state.cut_off += 1
        cutoff = "length"
    elif usage.hit_stop_string:
        cutoff = "stop"
    else:
        return
    if not state.is_placed and cutoff not in state.took_effect:
        state.took_effect = (*state.took_effect, cutoff)


def _expire_claims(state: EpisodeState, time_us: int) -> None:
    state.claims = {draw: (version, 0) for draw, (version, _) in state.claims.items()}
    state.runner_seen_us = time_us
