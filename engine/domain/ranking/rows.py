"""The rows of a board, and their order: ranks, and the ties that intervals make."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import fsum, inf
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.entries import Board, Entry
from runstone.engine.domain.ranking.statistics import mean_interval, pass_at_k
from runstone.engine.wording import counted

PASS_AT = (1, 2, 3, 5, 10, 100)
DISQUALIFICATIONS_SHOWN = 5
UNRANKED = (inf, 0)

_deficit = attrgetter("deficit")
_order = attrgetter("deficit", "row.model", "row.owner", "row.entry")


class DisqualifiedRun(Struct, frozen=True):
    episode: str
    by: str
    reason: str


class Row(Struct, frozen=True, kw_only=True):
    """Scores run from 0 to 100. Calls, tokens and cost are means for one repeat of the suite.

    An entry with `tasks_undrawn` has None for its rank and its scores. `variants` is the N of "best of N".
    """

    rank: int | None = None
    rank_range: tuple[int, int] | None = None
    entry: str
    model: str
    owner: str
    by_challenge_owner: bool
    skill: events.SkillRef | None
    settings: GenerationSettings
    score: float | None = None
    interval: tuple[float, float] | None = None
    completed_mean: float | None = None
    pass_at_k: dict[int, float] = {}
    attempts: int
    completed: int
    cancelled: int
    failed: int
    disqualified: int
    running: int
    variants: int = 1
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost_usd: float | None = None
    disqualifications: tuple[DisqualifiedRun, ...]
    draws: int = 0
    stopped_draws: int = 0
    unjudged_draws: int = 0
    tasks_undrawn: int = 0
    cut_off: int | None = None
    no_answer: int | None = None
    regrading: int = 0
    harness: events.HarnessRef | None = None
    calls: float | None = None
    trials_without_calls: int = 0
    left_behind: int = 0


def explain(row: Row) -> str | None:
    """Why a row has no rank, or a score other than that of its completed episodes."""
    if row.regrading:
        return "Unranked until the regrade of its runs has finished."
    if row.left_behind:
        return (
            f"{row.left_behind:,} of its runs could not be regraded, so only runs made on this board count."
        )
    if row.tasks_undrawn:
        return (
            f"Unranked until every task has been drawn, with {row.tasks_undrawn:,} to go."
            if row.draws
            else None
        )
    if not row.stopped_draws:
        return None
    without = "" if row.completed_mean is None else f" Without them the score is {row.completed_mean:.2f}."
    unjudged = (
        f" Those with no verdict yet ({row.unjudged_draws:,}) count as 0." if row.unjudged_draws else ""
    )
    return f"Stopped runs gave {row.stopped_draws:,} of its {counted(row.draws, 'draw')}.{unjudged}{without}"


class Attempts(Struct, array_like=True, gc=False):
    """How many episodes an entry has, and how they ended."""

    total: int = 0
    completed: int = 0
    cancelled: int = 0
    failed: int = 0
    disqualified: int = 0
    disqualifications: tuple[DisqualifiedRun, ...] = ()

    def count(self, ending: events.Ending, sign: int) -> None:
        if isinstance(ending, events.Completed):
            self.completed += sign
        elif isinstance(ending, events.Failed):
            self.failed += sign
        else:
            self.cancelled += sign

    def disqualify(self, episode: str, event: events.Disqualified) -> None:
        self.disqualified += 1
        newest = DisqualifiedRun(episode, event.by, event.reason)
        self.disqualifications = (newest, *self.disqualifications)[:DISQUALIFICATIONS_SHOWN]

    def row(self, board: Board, entry: Entry) -> Row:
        """With no figures yet."""
        return Row(
            entry=entry.id,
            model=entry.model,
            owner=entry.owner,
            by_challenge_owner=entry.owner == board.challenge.owner,
            skill=entry.skill,
            harness=entry.harness,
            settings=entry.settings,
            attempts=self.total,
            completed=self.completed,
            cancelled=self.cancelled,
            failed=self.failed,
            disqualified=self.disqualified,
            running=self.total - self.completed - self.cancelled - self.failed - self.disqualified,
            disqualifications=self.disqualifications,
        )


class Assessment(Struct, frozen=True):
    """An entry's row, less what depends on the other entries, and where its score places it.

    The lowest `deficit` is best. Its float settles most comparisons quickly, and its fraction the rest.
    """

    row: Row
    deficit: tuple[float, int | Fraction] = UNRANKED


class Standings(Struct, frozen=True):
    rows: list[Row]
    unranked: list[Row]


class Table:
    """A board in order. Rows are finished only when asked for, so a page costs no more than its length."""

    def __init__(self, assessments: Iterable[Assessment]) -> None:
        # An entry is left with no attempt when its only episode turns out to belong to another.
        self._entries = in_order = sorted((each for each in assessments if each.row.attempts), key=_order)
        self._variants = Counter((each.row.owner, each.row.model) for each in in_order)
        intervals = [each.row.interval for each in in_order if each.row.interval]
        self._lows = sorted(low for low, _ in intervals)
        self._highs = sorted(high for _, high in intervals)
        self.ranked = len(intervals)
        self.unranked = len(in_order) - self.ranked

    def updated(self, changed: Sequence[Assessment]) -> "Table":
        """The rest are already in order, so sorting again takes one pass."""
        replaced = {each.row.entry for each in changed}
        return Table([*(each for each in self._entries if each.row.entry not in replaced), *changed])

    def standings(self, start: int = 0, limit: int | None = None) -> Standings:
        """The same slice of both lists."""
        page = slice(start, None if limit is None else start + limit)
        ranked, unranked = range(self.ranked), range(self.ranked, len(self._entries))
        return Standings([*map(self._row, ranked[page])], [*map(self._row, unranked[page])])

    def _row(self, index: int) -> Row:
        row = self._entries[index].row
        variants = self._variants[row.owner, row.model]
        if row.interval is None:
            return replace(row, variants=variants)
        low, high = row.interval
        rank = 1 + bisect_left(self._entries, self._entries[index].deficit, hi=index, key=_deficit)
        best = 1 + self.ranked - bisect_right(self._lows, high)
        worst = self.ranked - bisect_left(self._highs, low)
        return replace(row, rank=rank, rank_range=(best, worst), variants=variants)


@lru_cache(maxsize=1024)
def interval_of(tasks: frozenset[tuple[tuple[float, int], int]]) -> tuple[float, float]:
    """`tasks` holds ((mean sum of its cases' scores, weight), how many such tasks)."""
    totals, weights = zip(*(task for task, count in tasks for _ in range(count)), strict=True)
    return mean_interval(totals, weights)


@lru_cache(maxsize=1024)
def pass_rates(tasks: frozenset[tuple[tuple[int, int], int]]) -> dict[int, float]:
    """`tasks` holds ((draws, passes), how many such tasks)."""

    def rate(k: int) -> float:
        chances = (float(pass_at_k(draws, passes, k)) * count for (draws, passes), count in tasks)
        return as_score(fsum(chances) / sum(count for _, count in tasks))

    fewest = min(draws for (draws, _), _ in tasks)
    return {k: rate(k) for k in PASS_AT if k <= fewest}


class BoardDifference(Struct, frozen=True):
    """`old` or `new` is null where only one side has the row. Otherwise `fields` names what differs."""

    challenge: str
    version: int
    board: str
    entry: str
    model: str
    fields: tuple[str, ...]
    old: Row | None
    new: Row | None
