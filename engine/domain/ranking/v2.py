"""Ranking rule 2, which every board uses: a fold over the log, run by the projection and by a replay alike.

Once a model has been asked, nothing that its owner does, and nothing malformed in its answer, raises the
entry's score above what judging that answer would. So an episode's latest tally counts however it ended, and
through a resume. Only an operator's disqualification takes it back.
docs/reference/leaderboards.md has an example.
"""

from functools import lru_cache
from typing import NamedTuple, assert_never, get_args

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.events import Tally, released
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.draws import EntryDraws, assess
from runstone.engine.domain.ranking.entries import Board, Entry, place_of
from runstone.engine.domain.ranking.rows import Assessment
from runstone.engine.domain.ranking.v1 import RankingV1

RANKED_EVENTS = (
    events.Created,
    events.Tallied,
    events.Completed,
    events.Failed,
    events.Cancelled,
    events.Resumed,
    events.Disqualified,
)
# The failures after which a regrade has brought all that it can.
REGRADE_IS_OVER = ("unscored_steps", "erased")


class RankedEpisode(Struct, gc=False):
    """`tally` is what its entry counts, and `next_tally` one whose ending has yet to be read."""

    created: events.Created
    entry: Entry
    ending: events.Ending | None = None
    tally: Tally | None = None
    next_tally: Tally | None = None
    is_disqualified: bool = False
    # As its latest ending gave it. That no longer changes once the episode has put answers on the board.
    took_effect: tuple[events.Cutoff, ...] | None = None

    @property
    def is_half_regraded(self) -> bool:
        """How far a regrade has come is chance, or its keeper's choice, so it must decide no score."""
        if not self.created.spec.regrade or self.is_disqualified:
            return False
        if isinstance(self.ending, events.Failed):
            return self.ending.stop_reason not in REGRADE_IS_OVER
        return self.ending is None

    @property
    def regrades_work(self) -> bool:
        """An agent decides whether its files can be kept, so an entry's such runs all count, or none do."""
        return self.created.spec.regrade is not None and self.created.spec.has_workspace

    @property
    def could_not_move(self) -> bool:
        is_erased = isinstance(self.ending, events.Failed) and self.ending.stop_reason == "erased"
        return is_erased and self.created.spec.regrade is not None


class Variant(NamedTuple):
    """What the first run with certain limits and stop strings found them to do, and at which position."""

    position: int
    took_effect: tuple[events.Cutoff, ...]


def variant_of(created: events.Created) -> str | None:
    """None for an episode with no limit and no stop string."""
    variant, plain = entry_of(created, get_args(events.Cutoff))[1].id, entry_of(created)[1].id
    return None if variant == plain else variant


@lru_cache(maxsize=4096)
def entry_of(created: events.Created, took_effect: tuple[events.Cutoff, ...] = ()) -> tuple[Board, Entry]:
    """A seed, or a setting that changed no reply, makes no new entry: it would be a free extra try."""
    settings = replace(created.spec.settings.normalised(), seed=None)
    if "length" not in took_effect:
        settings = replace(settings, max_tokens=None, context_tokens=None)
    if "stop" not in took_effect:
        settings = replace(settings, stop=())
    return place_of(created, settings)


class Ranking:
    """Feed it events in the log's order. A stop by the first release needs a `Tallied` made for it first."""

    ROW_FIELDS = (
        *RankingV1.ROW_FIELDS,
        *("draws", "stopped_draws", "unjudged_draws", "tasks_undrawn", "cut_off", "no_answer"),
        *("regrading", "harness", "calls", "trials_without_calls", "left_behind"),
    )

    def __init__(self) -> None:
        self.boards: dict[str, Board] = {}
        self.entries: dict[str, dict[str, Entry]] = {}
        self.drawn: dict[str, EntryDraws] = {}
        self.episodes: dict[str, RankedEpisode] = {}
        self.variants: dict[str, Variant] = {}

    def feed(self, recorded: Recorded) -> tuple[Entry, ...]:
        """Returns the entries that the event changed, the episode's own last."""
        event = recorded.event
        if not isinstance(event, RANKED_EVENTS):
            return ()
        if isinstance(event, events.Created):
            if not event.spec.is_on_a_board:
                return ()
            episode = self.episodes[recorded.stream] = RankedEpisode(event, self._enter(event))
            self._count(episode, +1)
            return (episode.entry,)
        if (known := self.episodes.get(recorded.stream)) is None:
            return ()
        if isinstance(event, events.Tallied) and known.ending is None:
            known.next_tally = event.tally
            return ()
        if isinstance(event, events.Tallied) and event.tally == known.tally:
            return ()
        before = known.entry
        self._count(known, -1)
        match event:
            case events.Completed() | events.Failed() | events.Cancelled():
                known.tally = _tally_in(event, known.created) or known.next_tally
                known.ending, known.next_tally = event, None
                if event.took_effect != known.took_effect:
                    known.took_effect = event.took_effect
                    known.entry = self._enter(
                        known.created, self._settled(known.created, event, recorded.position)
                    )
            case events.Tallied():
                known.tally = event.tally
            case events.Resumed():
                known.ending = None
            case events.Disqualified():
                self.drawn[before.id].attempts.disqualify(recorded.stream, event)
                known.ending, known.tally, known.is_disqualified = None, None, True
                del self.episodes[recorded.stream]
            case _:
                assert_never(event)
        self._count(known, +1)
        return (known.entry,) if before is known.entry else (before, known.entry)

    def assessments(self, board: str) -> list[Assessment]:
        return [
            assess(self.boards[board], each, self.drawn[each.id]) for each in self.entries[board].values()
        ]

    def _settled(
        self, created: events.Created, ending: events.Ending, position: int
    ) -> tuple[events.Cutoff, ...]:
        """Runs with equal settings share an entry: sorting them by their cut-offs would flatter it."""
        if (name := variant_of(created)) is None:
            return ()
        if (variant := self.variants.get(name)) and variant.position <= position:
            return variant.took_effect
        if ending.took_effect or isinstance(ending, events.Completed):
            self.variants[name] = Variant(position, ending.took_effect)
        return ending.took_effect

    def _enter(self, created: events.Created, took_effect: tuple[events.Cutoff, ...] = ()) -> Entry:
        board, entry = entry_of(created, took_effect)
        self.boards[board.id] = board
        if entry.id not in self.drawn:
            self.drawn[entry.id] = EntryDraws()
        return self.entries.setdefault(board.id, {}).setdefault(entry.id, entry)

    def _count(self, episode: RankedEpisode, sign: int) -> None:
        drawn = self.drawn[episode.entry.id]
        drawn.attempts.total += sign
        drawn.regrading += sign * episode.is_half_regraded
        if episode.ending:
            drawn.attempts.count(episode.ending, sign)
        if episode.could_not_move:
            drawn.leave_behind(sign * episode.regrades_work)
        elif episode.tally:
            count = drawn.count_regraded_work if episode.regrades_work else drawn.count
            count(episode.tally, sign, completed=isinstance(episode.ending, events.Completed))


def _tally_in(ending: events.Ending, created: events.Created) -> Tally | None:
    """The first release's completions held their own."""
    if not isinstance(ending, released.Completed1):
        return None
    draws, totals = (created.spec.repeats,) * len(ending.task_points), ending.totals
    spent = totals.input_tokens, totals.output_tokens, totals.cost_nanodollars
    return Tally(draws, ending.task_points, ending.task_passes, 0, None, None, *spent)
