"""Every leaderboard, as a fold over the log. The projection and an auditor's replay both run this.

It reads no step event, because those can be withheld from an export. docs/leaderboards.md has the rules.
"""

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import case_count
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.entries import Board, Entry, place_of
from runstone.engine.domain.ranking.rows import Standings, Table, assess
from runstone.engine.domain.ranking.tally import Tally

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
    task_size: int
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
            if isinstance(event, events.Resumed):
                tally.reopen(recorded.stream, episode.ending.totals, episode.repeats)
            episode.ending = None
        if isinstance(event, events.Ending):
            episode.ending = _as_weighed(event, episode.task_size)
            tally.close(recorded.stream, episode.repeats)
            tally.count(episode.ending, episode.repeats, +1)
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
        sizes = created.task_sizes
        task_size = case_count(sizes) // sum(count for _, count in sizes) if board.scoring == "case" else 1
        self._episodes[episode] = _Episode(entry, created.spec.repeats, task_size)
        return entry


def _as_weighed(ending: events.Ending, task_size: int) -> events.Ending:
    """One program answers all of a task's cases, so cancelling at its first wrong one must cost the task."""
    totals = ending.totals
    if not isinstance(ending, events.Cancelled) or not totals.units:
        return ending
    units = totals.units + min(-totals.units % task_size, totals.unscored)
    return replace(ending, totals=replace(totals, points=totals.points * units // totals.units, units=units))
