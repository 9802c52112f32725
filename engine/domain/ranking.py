"""Every leaderboard, as a fold over the log. The projection and an auditor's replay both run this.

It reads no step event, because those can be withheld from an export. docs/leaderboards.md has the rules.
"""

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.ranking_entries import Board, Entry, place_of
from runstone.engine.domain.ranking_rows import Standings, Table, assess
from runstone.engine.domain.ranking_tally import Tally
from runstone.engine.domain.wire import Recorded

RANKED_EVENTS = (
    events.Created,
    events.Completed,
    events.Failed,
    events.Cancelled,
    events.Resumed,
    events.Disqualified,
)


class _Episode(Struct, gc=False):
    entry: Entry
    repeats: int
    ending: events.Ending | None = None


class Ranking:
    """Feed it events in the log's order, then ask for the standings of any board in `boards`."""

    def __init__(self) -> None:
        self.boards: dict[str, Board] = {}
        self.entries: dict[str, Entry] = {}
        self.tallies: dict[str, Tally] = {}
        self._episodes: dict[str, _Episode] = {}

    def feed(self, recorded: Recorded) -> Entry | None:
        """Returns the entry that the event changed. Events that bear on no board are passed over."""
        event = recorded.event
        if isinstance(event, events.Created):
            return self._enter(recorded.stream, event)
        episode = self._episodes.get(recorded.stream)
        if episode is None or not isinstance(event, RANKED_EVENTS):
            return None
        tally = self.tallies[episode.entry.id]
        if episode.ending is not None:
            tally.count(episode.ending, episode.repeats, -1)
            episode.ending = None
        if isinstance(event, events.Ending):
            tally.count(event, episode.repeats, +1)
            episode.ending = event
        elif isinstance(event, events.Disqualified):
            tally.disqualify(recorded.stream, event)
        return episode.entry

    def standings(self, board: str) -> Standings:
        entries = (entry for entry in self.entries.values() if entry.board == board)
        return Table(assess(self.boards[board], each, self.tallies[each.id]) for each in entries).standings()

    def _enter(self, episode: str, created: events.Created) -> Entry | None:
        if (place := place_of(created)) is None:
            return None
        board, entry = place
        self.boards[board.id] = board
        entry = self.entries.setdefault(entry.id, entry)
        if entry.id not in self.tallies:
            self.tallies[entry.id] = Tally()
        self.tallies[entry.id].attempts += 1
        self._episodes[episode] = _Episode(entry, created.spec.repeats)
        return entry
