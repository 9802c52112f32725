"""What may happen to an episode next.

Each decision takes the state and returns an event, or raises WrongState. `admit` holds the rules that every
event must meet: the journal applies it before a write, and an auditor's replay applies it to the record.
"""

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.scoring import completion, totals
from runstone.engine.domain.episode.state import PENDING, STARTED, EpisodeState
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import WrongState

# Attempts that may end without a word and without progress before the episode is taken to be the cause.
MAX_FRUITLESS_ATTEMPTS = 4


class Superseded(WrongState):
    """The attempt that reported this is no longer the episode's."""


def start_attempt(state: EpisodeState, worker: str) -> events.AttemptStarted | events.Failed:
    if state.fruitless_attempts >= MAX_FRUITLESS_ATTEMPTS:
        message = f"{state.fruitless_attempts} workers in a row stopped on this episode with no progress."
        return events.Failed(totals(state), "worker_failure", message)
    return events.AttemptStarted(state.attempt + 1, worker)


def report(state: EpisodeState, attempt: int, result: events.Result) -> events.Result:
    _require_attempt(state, attempt)
    if isinstance(result, events.Judged | events.StepFailed):
        answered_at = state.answered_at[state.layout.call_of(result.step)]
        return replace(result, answered_at=answered_at, executed_at=state.executed_at[result.step])
    return result


def finish(state: EpisodeState, attempt: int) -> events.Completed | events.Failed:
    _require_attempt(state, attempt)
    counted = totals(state)
    if counted.unscored:
        message = f"{counted.unscored} of {state.layout.steps} steps could not be scored."
        return events.Failed(counted, "unscored_steps", message)
    return completion(state)


def release(state: EpisodeState, attempt: int) -> events.AttemptReleased:
    _require_attempt(state, attempt)
    return events.AttemptReleased(attempt)


def give_up(state: EpisodeState, attempt: int, reason: events.StopReason, message: str) -> events.Failed:
    _require_attempt(state, attempt)
    return events.Failed(totals(state), reason, message)


def expire(state: EpisodeState, now_us: int, runner_timeout_seconds: float) -> events.Failed | None:
    """Ends an episode that is past its deadline, or whose runner has gone silent with work left."""
    if not state.is_open:
        return None
    if now_us >= state.deadline_us:
        message = f"The episode did not finish within its deadline of {state.spec.deadline_seconds} s."
        return events.Failed(totals(state), "deadline", message)
    silent = now_us - state.runner_seen_us >= runner_timeout_seconds * 1_000_000
    if silent and takes_answers(state) and state.unanswered:
        message = f"The runner sent nothing for {runner_timeout_seconds:g} s."
        return events.Failed(totals(state), "lost_connection", message)
    return None


def cancel(state: EpisodeState, by: str, force: bool) -> events.Cancelled:
    return events.Cancelled(totals(state), by, force)


def claim(state: EpisodeState, now_us: int, lasts_us: int) -> events.TaskClaimed | None:
    """Hands out an expired claim again before a new task. None when no task is left to hand out."""
    if state.status == "completed":
        return None
    _require_open(state)
    expired = (call for call, (_, expires_us) in state.claims.items() if expires_us <= now_us)
    call = next(expired, state.next_unclaimed)
    return events.TaskClaimed(call, now_us + lasts_us) if call < state.layout.calls else None


def answer(state: EpisodeState, answered: events.ModelResponded, now_us: int) -> events.ModelResponded | None:
    """None when the task has its answer already."""
    if state.answered_at[answered.call]:
        return None
    _require_open(state)
    version, expires_us = state.claims.get(answered.call, (None, 0))
    if version != answered.claim or expires_us <= now_us:
        raise WrongState("This claim has expired. Claim a task again.", code="CLAIM_EXPIRED")
    return answered


def takes_answers(state: EpisodeState) -> bool:
    return state.spec.runner == "own_machine" and state.spec.rejudges is None


def admit(state: EpisodeState, event: events.Event) -> None:
    match event:
        case events.Resumed():
            if state.status != "failed" or state.disqualified:
                found = "disqualified" if state.disqualified else state.status
                raise WrongState(f"Only a failed episode can be resumed, and this one is {found}.")
        case events.Disqualified():
            _require(not state.is_open, "Cancel the episode, or let it end, before disqualifying it.")
            _require(not state.disqualified, "The episode is already disqualified.")
        case _:
            _require_open(state)
            _admit_while_open(state, event)


def _admit_while_open(state: EpisodeState, event: events.Event) -> None:
    match event:
        case events.StepStarted():
            _require_phase(state, event.step, PENDING)
        case events.Judged():
            _require_phase(state, event.step, STARTED)
            answered_at = state.answered_at[state.layout.call_of(event.step)]
            evidence = (event.answered_at, event.executed_at) == (answered_at, state.executed_at[event.step])
            _require(evidence and answered_at > 0, "A verdict must rest on the step's recorded answer.")
            _require(0 <= event.points <= FULL_POINTS, "A score must be from 0 to 100.")
            whole = FULL_POINTS if event.kind == "passed" else 0
            _require(
                state.spec.judge == "rubric" or event.points == whole,
                "Only a rubric scores a pass under 100, or a failure over 0.",
            )
        case events.ModelResponded():
            _admit_answer(state, event)
        case events.SandboxResult():
            _require_phase(state, event.step, STARTED)
            _require(not state.executed_at[event.step], "The step already has a sandbox result.")
        case events.StepFailed() | events.CheckerResult() | events.JudgeResponded():
            _require_phase(state, event.step, STARTED)
        case events.ModelFailed():
            _require_unanswered(state, event.call)
        case events.TaskClaimed():
            _require(takes_answers(state), "Only an own-machine run has tasks to claim.")
            _require_unanswered(state, event.call)
        case events.ClaimsReleased():
            _require(takes_answers(state), "Only an own-machine run has claims.")
        case events.AttemptStarted():
            _require(event.attempt == state.attempt + 1, "Attempts are numbered in order.")
        case events.AttemptReleased():
            _require_attempt(state, event.attempt)
        case events.Completed():
            _require(not event.totals.unscored, "An episode with unscored steps cannot complete.")
            _require(event == completion(state), "The final score does not follow from the verdicts.")
        case events.Failed() | events.Cancelled():
            _require(event.totals == totals(state), "The totals do not follow from the verdicts.")
        case _:
            raise WrongState(f"{type(event).__name__} cannot happen to an episode here.")


def _admit_answer(state: EpisodeState, event: events.ModelResponded) -> None:
    _require_unanswered(state, event.call)
    _require(event.copied == (state.spec.rejudges is not None), "Only a rejudging copies answers.")
    if takes_answers(state):
        claimed_at, _ = state.claims.get(event.call, (0, 0))
        _require(event.claim == claimed_at != 0, "An own-machine answer needs the task's latest claim.")
    else:
        _require(event.claim is None and state.attempt_is_live, "Only a worker records this run's answers.")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise WrongState(otherwise)


def _require_open(state: EpisodeState) -> None:
    if not state.is_open:
        raise WrongState("Episode is not running", code="EPISODE_NOT_RUNNING")


def _require_attempt(state: EpisodeState, attempt: int) -> None:
    if attempt != state.attempt or not state.attempt_is_live:
        raise Superseded(f"Attempt {attempt} is over.")


def _require_phase(state: EpisodeState, step: int, phase: int) -> None:
    if not (state.attempt_is_live and 0 <= step < state.layout.steps and state.phases[step] == phase):
        raise WrongState(f"Step {step} cannot take this event now.")


def _require_unanswered(state: EpisodeState, call: int) -> None:
    if not 0 <= call < state.layout.calls or state.answered_at[call]:
        raise WrongState(f"Call {call} is not waiting for an answer.")
