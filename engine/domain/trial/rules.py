"""What every event of a trial must meet, and the few decisions that are not its agent's."""

from typing import Literal

from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS, require, require_attempt
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import Event, trial
from runstone.engine.domain.trial.state import TrialState
from runstone.engine.errors import WrongState

Order = Literal["work", "grade_as_it_stands", "pause"]


def order_of(episode: EpisodeState, state: TrialState) -> Order:
    """What its episode wants of a trial. One that has had no reply is no draw, and is not graded."""
    if episode.is_open:
        return "work"
    has_begun = state.turns or state.ending or state.opened.regrades
    return "grade_as_it_stands" if episode.landing and has_begun and not episode.forced else "pause"


def take(state: TrialState, worker: str, order: Order) -> trial.TrialTaken | trial.TrialPaused | None:
    if not state.needs_worker:
        return None
    if order == "pause":
        return trial.TrialPaused(state.private)
    if state.fruitless_attempts >= MAX_FRUITLESS_ATTEMPTS:
        return trial.TrialPaused(state.private, "sandbox_failure")
    return trial.TrialTaken(state.private, state.attempt + 1, worker)


def withdraw(state: TrialState, order: Order) -> trial.TrialPaused | None:
    """For an episode that can go no further: a trial that waits for a worker need wait no longer."""
    is_waiting = state.needs_worker and not state.attempt_is_live
    return trial.TrialPaused(state.private) if is_waiting and order != "grade_as_it_stands" else None


def reopen(state: TrialState, order: Order) -> trial.TrialResumed | None:
    return trial.TrialResumed(state.private) if state.paused and order != "pause" else None


def admit_to_trial(state: TrialState, event: Event) -> None:
    """Raises WrongState unless the event may come next."""
    require(not state.is_over, "The trial has been graded.")
    require(getattr(event, "private", None) == state.private, "A trial is private throughout, or not at all.")
    is_working = state.attempt_is_live and not (state.ending or state.opened.regrades)
    match event:
        case trial.TurnTaken() | trial.TokensCounted() | trial.HarnessEnded():
            require(is_working and not state.unanswered_calls, "No turn can be taken now.")
        case trial.CallAnswered():
            require(is_working and state.unanswered_calls > 0, "No tool call is waiting for its result.")
        case trial.WorkEnded():
            require(is_working and not state.unanswered_calls, "The work cannot end now.")
        case trial.TrialTaken():
            require(not state.paused, "The trial is paused.")
            require(event.attempt == state.attempt + 1, "Attempts are numbered in order.")
        case trial.TrialReleased():
            require_attempt(state, event.attempt)
        case trial.ImagesUsed():
            require(state.attempt_is_live, "No worker has the trial.")
        case trial.TrialRestored():
            require(state.attempt_is_live and state.turns > 0, "There is nothing to restore.")
        case trial.TrialPaused():
            require(not state.paused, "The trial is paused already.")
        case trial.TrialResumed():
            require(state.paused is not None, "Only a paused trial can be resumed.")
        case trial.AnswerLeft():
            has_ended = state.ending is not None and state.harness_ended_at > 0
            require(state.attempt_is_live and has_ended, "No harness has ended its work.")
        case trial.FilesKept():
            require(state.attempt_is_live and state.ending is not None, "The work has not ended.")
        case trial.TrialGraded():
            has_files = state.files_at > 0 or state.opened.regrades is not None
            require(
                state.attempt_is_live and has_files and state.images is not None,
                "There are no files to grade.",
            )
        case _:
            raise WrongState(f"{type(event).__name__} cannot happen to a trial here.")
