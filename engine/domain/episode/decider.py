"""What happens to an episode next. A decision takes the state and gives an event, or raises WrongState."""

from collections.abc import Iterator

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS, require_attempt
from runstone.engine.domain.episode.caps import next_cap
from runstone.engine.domain.episode.rules import require_open, tallied
from runstone.engine.domain.episode.scoring import totals
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.errors import WrongState

_STOPS_FROM_OUTSIDE = ("deadline", "lost_connection", "regrade_stopped")


def with_tally(state: EpisodeState, event: events.Event) -> Iterator[events.Event]:
    """A decision, and the tally that goes with it. `state` must take each event before the next is asked for.

    An episode that is stopped from outside ends at once. Its draws in flight count as nothing, until the
    worker has landed them and lets go.
    """
    if isinstance(event, events.Ending):
        require_open(state)
        from_outside = isinstance(event, events.Cancelled) or (
            isinstance(event, events.Failed) and event.stop_reason in _STOPS_FROM_OUTSIDE
        )
        may_land = from_outside and state.settled < state.layout.steps
        landing = may_land and (state.attempt_is_live or state.has_work_to_land)
        yield tallied(state, landing=landing, stops=not isinstance(event, events.Completed))
    yield event
    if isinstance(event, events.AttemptReleased) and state.landing:
        yield tallied(state, landing=not event.idle)
    elif state.forced and state.landing and not state.attempt_is_live:
        # No worker may ever have this environment again, and force must still end the wait.
        yield tallied(state, landing=False)


def start_attempt(
    state: EpisodeState, worker: str
) -> events.AttemptStarted | events.Failed | events.Tallied | None:
    if not state.needs_worker:
        return None
    if state.fruitless_attempts < MAX_FRUITLESS_ATTEMPTS:
        return events.AttemptStarted(state.attempt + 1, worker)
    message = f"{state.fruitless_attempts} workers in a row stopped on this episode with no progress."
    return fail(state, "worker_failure", message) if state.is_open else tallied(state, landing=False)


def report(state: EpisodeState, attempt: int, result: events.Result) -> events.Result:
    require_attempt(state, attempt)
    if isinstance(result, events.Judged | events.StepFailed):
        answered_at = state.answered_at[state.layout.draw_of(result.step)]
        return replace(result, answered_at=answered_at, executed_at=state.executed_at[result.step])
    return result


def finish(state: EpisodeState, attempt: int) -> events.Completed | events.Failed | events.AttemptReleased:
    """For an attempt that has done all that it could."""
    require_attempt(state, attempt)
    if not state.is_open:
        return _landed(state, attempt)
    if state.settled < state.layout.steps:
        return release(state, attempt)
    counted = totals(state)
    if counted.unscored:
        return fail(
            state, "unscored_steps", f"{counted.unscored} of {state.layout.steps} steps could not be scored."
        )
    return events.Completed(counted, state.took_effect)


def release(state: EpisodeState, attempt: int) -> events.AttemptReleased:
    require_attempt(state, attempt)
    has_draws_to_ask = state.is_open and not (state.takes_answers and state.settled < state.layout.steps)
    return events.AttemptReleased(attempt, idle=not (has_draws_to_ask or state.has_work_to_land))


def give_up(
    state: EpisodeState, attempt: int, reason: events.StopReason, message: str
) -> events.Failed | events.AttemptReleased:
    require_attempt(state, attempt)
    return fail(state, reason, message) if state.is_open else _landed(state, attempt)


def _landed(state: EpisodeState, attempt: int) -> events.AttemptReleased:
    """A trial that its budget paused before the stop is still to be graded as it stands."""
    is_left = any(draw in state.begun for draw in state.trials_under_way)
    return events.AttemptReleased(attempt, idle=state.forced or not is_left)


def fail(state: EpisodeState, reason: events.StopReason, message: str) -> events.Failed:
    return events.Failed(reason, message, state.took_effect)


def expire(state: EpisodeState, now_us: int, runner_timeout_seconds: float) -> events.Failed | None:
    """Ends an episode that is past its deadline, or whose runner has gone silent with work left."""
    if not state.is_open:
        return None
    if state.clock_runs and now_us >= state.deadline_us:
        message = f"The episode did not finish within its deadline of {state.spec.deadline_seconds} s."
        return fail(state, "deadline", message)
    silent = now_us - state.runner_seen_us >= runner_timeout_seconds * 1_000_000
    if silent and state.takes_answers and state.unanswered:
        return fail(state, "lost_connection", f"The runner sent nothing for {runner_timeout_seconds:g} s.")
    return None


def cancel(state: EpisodeState, by: str, force: bool) -> events.Cancelled | events.LandingForced:
    if force and state.status == "cancelled" and state.landing and not state.forced:
        return events.LandingForced(by)
    return events.Cancelled(by, force, state.took_effect)


def resume(
    state: EpisodeState, by: str, max_cost_nanodollars: int | None = None, *, sees_cost: bool = True
) -> events.Resumed:
    """An episode that has spent its cap is allowed as much again as it began with, unless given a new one."""
    cap, first, spent = state.max_cost_nanodollars, state.spec.max_cost_nanodollars, state.cost_nanodollars
    withheld = None if sees_cost else spent
    return events.Resumed(by, next_cap(cap, first, max_cost_nanodollars, spent=spent, withheld=withheld))


def claim(state: EpisodeState, now_us: int, lasts_us: int) -> events.TaskClaimed | None:
    """Hands out an expired claim again before a new task. None when no task is left to hand out."""
    if state.status == "completed":
        return None
    require_open(state)
    expired = (draw for draw, (_, expires_us) in state.claims.items() if expires_us <= now_us)
    draw = next(expired, state.next_unclaimed)
    return events.TaskClaimed(draw, now_us + lasts_us) if draw < state.layout.draws else None


def answer(state: EpisodeState, answered: events.ModelResponded, now_us: int) -> events.ModelResponded | None:
    """None when the task has its answer already."""
    if state.answered_at[answered.draw]:
        return None
    require_open(state)
    version, expires_us = state.claims.get(answered.draw, (None, 0))
    if version != answered.claim or expires_us <= now_us:
        raise WrongState("This claim has expired. Claim a task again.", code="CLAIM_EXPIRED")
    return answered
