"""What every event of an episode must meet. The journal applies it before a write, a replay after."""

from runstone.engine.domain import events
from runstone.engine.domain.attempts import require, require_attempt
from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.domain.episode.scoring import tally, totals
from runstone.engine.domain.episode.state import PASSED, PENDING, STARTED, WRONG, EpisodeState
from runstone.engine.domain.events import released
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import WrongState
from runstone.engine.judging.versions import gives_part_marks


def hides_final_tally(spec: events.EpisodeSpec) -> bool:
    """It would give away private part marks, or which private cases were chosen for a subset."""
    return gives_part_marks(spec.judge) or spec.subset is not None


def tallied(state: EpisodeState, *, landing: bool, stops: bool = False) -> events.Tallied:
    """A tally shows each task's verdicts and marks, so it is private wherever any of those are."""
    completes = state.is_open and not (landing or stops) and min(state.phases) in (WRONG, PASSED)
    reveals = not completes or hides_final_tally(state.spec)
    return events.Tallied(tally(state, landing=landing), state.has_private_steps and reveals, landing)


def admit(state: EpisodeState, event: events.Event) -> None:
    """Raises WrongState unless the event may come next."""
    if not (state.is_open or state.landing or isinstance(event, events.Resumed | events.Disqualified)):
        require_open(state)
    match event:
        case events.StepStarted():
            _require_phase(state, event.step, PENDING)
        case events.Judged():
            _admit_verdict(state, event)
        case events.ModelResponded():
            _admit_answer(state, event)
        case events.SandboxResult():
            _require_phase(state, event.step, STARTED)
            require(not state.executed_at[event.step], "The step already has a sandbox result.")
        case events.StepFailed() | events.CheckerResult() | events.JudgeResponded():
            _require_phase(state, event.step, STARTED)
        case events.ModelFailed():
            _require_unanswered(state, event.draw)
        case events.TokensLost():
            require(state.attempt > 0, "No worker has called a model yet.")
        case events.TrialAdvanced():
            _require_unanswered(state, event.draw)
            require(state.spec.runs_trials, "This episode has no trials.")
            # With no attempt live, whoever cancels by force reports what no worker has.
            is_started = state.phases[state.layout.steps_of(event.draw).start] == STARTED
            require(is_started, f"Draw {event.draw} has no trial under way.")
        case events.TaskClaimed():
            _require_runner(state)
            _require_unanswered(state, event.draw)
        case events.ClaimsReleased():
            _require_runner(state)
        case events.AttemptStarted():
            require(event.attempt == state.attempt + 1, "Attempts are numbered in order.")
        case events.AttemptReleased():
            require_attempt(state, event.attempt)
        case events.TimeQueued():
            require(state.attempt_is_live, "No worker has the episode.")
        case events.Tallied():
            follows = event == tallied(state, landing=event.landing, stops=event.private)
            require(follows, "The tally does not follow from the verdicts.")
        case events.Completed() | events.Failed() | events.Cancelled():
            _admit_ending(state, event)
        case events.LandingForced():
            require(state.status == "cancelled", "Only a cancelled episode's landing can be forced.")
        case events.Resumed():
            found = "disqualified" if state.disqualified else state.status
            require(found == "failed", f"Only a failed episode can be resumed, and this one is {found}.")
        case events.Disqualified():
            require(not state.is_open, "Cancel the episode, or let it end, before disqualifying it.")
            require(not state.disqualified, "The episode is already disqualified.")
        case _:
            raise WrongState(f"{type(event).__name__} cannot happen to an episode here.")


def require_open(state: EpisodeState) -> None:
    if not state.is_open:
        raise WrongState("Episode is not running", code="EPISODE_NOT_RUNNING")


def _admit_verdict(state: EpisodeState, judged: events.Judged) -> None:
    _require_phase(state, judged.step, STARTED)
    answered_at = state.answered_at[state.layout.draw_of(judged.step)]
    evidence = (judged.answered_at, judged.executed_at) == (answered_at, state.executed_at[judged.step])
    require(evidence and answered_at > 0, "A verdict must rest on the step's recorded answer.")
    require(0 <= judged.points <= FULL_POINTS, "A score must be from 0 to 100.")
    is_whole = judged.points == (FULL_POINTS if judged.kind == "passed" else 0)
    require(is_whole or gives_part_marks(state.spec.judge), "This judge scores a pass 100, and a failure 0.")


def _admit_answer(state: EpisodeState, event: events.ModelResponded) -> None:
    _require_unanswered(state, event.draw)
    require(event.copied == (state.spec.rejudges is not None), "Only a rejudging copies answers.")
    require((event.trial is not None) == state.spec.runs_trials, "An agent's answer is its trial.")
    if event.trial and not event.copied:
        counted = state.begun.get(event.draw, Spending())
        require(counted == Spending().plus(event.usage), "The trial's spending is not what was counted.")
    if state.takes_answers:
        require_open(state)
        claimed_at, _ = state.claims.get(event.draw, (0, 0))
        require(event.claim == claimed_at != 0, "An own-machine answer needs the task's latest claim.")
    else:
        require(event.claim is None and state.attempt_is_live, "Only a worker records this run's answers.")


def _admit_ending(state: EpisodeState, ending: events.Ending) -> None:
    require_open(state)
    if isinstance(ending, events.Completed):
        require(not ending.totals.unscored, "An episode with unscored steps cannot complete.")
    if isinstance(ending, events.Completed | released.Stop1):
        require(ending.totals == totals(state), "The totals do not follow from the verdicts.")
    if isinstance(ending, released.Completed1):
        counted = tally(state)
        follows = (ending.task_points, ending.task_passes) == (counted.points, counted.passes)
        require(follows, "The final score does not follow from the verdicts.")
    if not isinstance(ending, released.Ending1):
        require(state.tallied_at == state.version, "An ending must come straight after its tally.")
        require(ending.took_effect == state.took_effect, "Other settings took effect than it says.")


def _require_runner(state: EpisodeState) -> None:
    require_open(state)
    require(state.takes_answers, "Only an own-machine run has tasks to claim.")


def _require_phase(state: EpisodeState, step: int, phase: int) -> None:
    if not (state.attempt_is_live and 0 <= step < state.layout.steps and state.phases[step] == phase):
        raise WrongState(f"Step {step} cannot take this event now.")


def _require_unanswered(state: EpisodeState, draw: int) -> None:
    if not 0 <= draw < state.layout.draws or state.answered_at[draw]:
        raise WrongState(f"Draw {draw} is not waiting for an answer.")
