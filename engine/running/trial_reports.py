"""Telling an episode what its trials have spent. The first report is what makes a trial a draw."""

from contextlib import suppress
from functools import partial

from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import TrialAdvanced
from runstone.engine.domain.trial.state import TrialState, trial_id
from runstone.engine.errors import NotFound
from runstone.engine.running.journal import Journal
from runstone.engine.running.journals import Journals


def report_of(trial: TrialState, reported: Spending | None) -> TrialAdvanced | None:
    """None where there is nothing new."""
    spent = Spending().plus(trial.usage)
    if not trial.turns or spent == reported:
        return None
    return TrialAdvanced(trial.opened.draw, trial.private, trial.turns, spent.since(reported))


async def report_unwatched_trials(journals: Journals, episode: Journal) -> None:
    """A reply can land after the episode's worker has let go. While it has one, that one reports."""

    def report(trial: TrialState, state: EpisodeState) -> TrialAdvanced | None:
        is_due = state.needs_worker and not state.attempt_is_live and is_uncounted(trial.opened.draw, state)
        return report_of(trial, None) if is_due else None

    def is_uncounted(draw: int, state: EpisodeState) -> bool:
        return not (draw in state.begun or state.answered_at[draw])

    state = await episode.refresh()
    waiting = () if state.attempt_is_live else state.trials_under_way
    for draw in [each for each in waiting if is_uncounted(each, state)]:
        with suppress(NotFound):
            trial = await journals.trial(trial_id(episode.id, draw))
            await episode.decide(partial(report, await trial.refresh()))
