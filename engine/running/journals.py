"""Finding the journal of an episode."""

from weakref import WeakValueDictionary

from runstone.engine.errors import NotFound
from runstone.engine.log.store import EventLog
from runstone.engine.running.journal import Journal

JOURNALS_KEPT = 256


class Journals:
    """One journal for each episode in a process, so that its API and its worker never conflict."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._alive: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self._kept: dict[str, Journal] = {}

    async def of(self, episode_id: str) -> Journal:
        """Its state may be behind until it decides or refreshes, but the spec and layout never change."""
        journal = self._alive.get(episode_id)
        if journal is None:
            first = await self._log.read_stream(episode_id, limit=1) if episode_id.startswith("ep_") else []
            if not first:
                raise no_such_episode(episode_id)
            journal = self._alive.setdefault(episode_id, Journal(self._log, first[0]))
        if journal.state.takes_answers:
            # Each claim and answer would otherwise read the whole stream again.
            self._kept[episode_id] = self._kept.pop(episode_id, journal)
            if len(self._kept) > JOURNALS_KEPT:
                del self._kept[next(iter(self._kept))]
        return journal


def no_such_episode(episode_id: str) -> NotFound:
    return NotFound(f"There is no episode {episode_id[:200]!r}.", code="EPISODE_NOT_FOUND")
