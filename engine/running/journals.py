"""Finding the journal of an episode or a trial."""

from weakref import WeakValueDictionary

from runstone.engine.domain.events.trial import TrialOpened
from runstone.engine.errors import NotFound
from runstone.engine.log.appending import Conflict, Head, NewEvent
from runstone.engine.log.store import EventLog, head_of
from runstone.engine.running.journal import Journal
from runstone.engine.running.trial_journal import TrialJournal

JOURNALS_KEPT = 256


class Journals:
    """One journal for each stream in a process, so that its API and its worker never conflict."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._alive: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self._kept: dict[str, Journal] = {}
        self._trials: WeakValueDictionary[str, TrialJournal] = WeakValueDictionary()

    async def of(self, episode_id: str) -> Journal:
        """Its state may be behind until it decides or refreshes, but the spec and layout never change."""
        journal = self._alive.get(episode_id)
        if journal is None:
            first = await self._log.read_stream(episode_id, limit=1) if episode_id.startswith("ep_") else []
            if not first:
                raise no_such_episode(episode_id)
            journal = self._alive.setdefault(episode_id, Journal(self._log, first[0]))
        if journal.state.takes_answers or journal.state.spec.runs_trials:
            # Each claim, answer or trial would otherwise read the whole stream again.
            self._kept[episode_id] = self._kept.pop(episode_id, journal)
            if len(self._kept) > JOURNALS_KEPT:
                del self._kept[next(iter(self._kept))]
        return journal

    async def trial(self, trial_id: str) -> TrialJournal:
        """Its state may be behind too. Raises NotFound."""
        if journal := self._trials.get(trial_id):
            return journal
        first = await self._log.read_stream(trial_id, limit=1)
        if not (first and isinstance(opened := first[0].decoded().event, TrialOpened)):
            raise NotFound(f"There is no trial {trial_id[:200]!r}.", code="TRIAL_NOT_FOUND")
        return self._trials.setdefault(trial_id, TrialJournal(self._log, head_of(trial_id, first), opened))

    async def open_trial(self, trial_id: str, opened: TrialOpened) -> TrialJournal | None:
        """None where it has been opened before."""
        try:
            head = await self._log.append(Head(trial_id), [NewEvent(opened)])
        except Conflict:
            return None
        return self._trials.setdefault(trial_id, TrialJournal(self._log, head, opened))


def no_such_episode(episode_id: str) -> NotFound:
    return NotFound(f"There is no episode {episode_id[:200]!r}.", code="EPISODE_NOT_FOUND")
