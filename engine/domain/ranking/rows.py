"""From entries' tallies to the rows of a board: scores, intervals, ranks and statistical ties."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import fsum, inf
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.episode.layout import expand
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import SkillRef
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.entries import Board, Entry
from runstone.engine.domain.ranking.statistics import mean_interval, pass_at_k
from runstone.engine.domain.ranking.tally import Disqualification, Tally
from runstone.engine.domain.verdict import FULL_POINTS

PASS_AT = (1, 2, 3, 5, 10, 100)

_deficit = attrgetter("deficit")
_order = attrgetter("deficit", "row.model", "row.owner", "row.entry")


class Row(Struct, frozen=True, kw_only=True):
    """Scores run from 0 to 100. Tokens and cost are means for one repeat of the suite.

    An entry with no completed episode has None for its rank and for every figure.
    """

    rank: int | None = None
    rank_range: tuple[int, int] | None = None
    entry: str
    model: str
    owner: str
    by_challenge_owner: bool
    skill: SkillRef | None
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
    disqualifications: tuple[Disqualification, ...]


class Assessment(Struct, frozen=True):
    """An entry's row, less what depends on the other entries, and where its score places it.

    The lowest `deficit` is best. Its float settles most comparisons quickly, and its fraction the rest.
    """

    row: Row
    deficit: tuple[float, int | Fraction]


class Standings(Struct, frozen=True):
    rows: list[Row]
    unranked: list[Row]


def assess(board: Board, entry: Entry, tally: Tally) -> Assessment:
    ended = tally.completed + tally.cancelled + tally.failed + tally.disqualified
    row = Row(
        entry=entry.id,
        model=entry.model,
        owner=entry.owner,
        by_challenge_owner=entry.owner == board.challenge.owner,
        skill=entry.skill,
        settings=entry.settings,
        attempts=tally.attempts,
        completed=tally.completed,
        cancelled=tally.cancelled,
        failed=tally.failed,
        disqualified=tally.disqualified,
        running=tally.attempts - ended,
        disqualifications=tally.disqualifications,
    )
    if (score := tally.score()) is None:
        return Assessment(row, (inf, 0))
    shown, mean, lowered_by, deficit = _figures(score.as_integer_ratio(), tally.points, tally.units)
    low, high = (max(0.0, bound - lowered_by) for bound in _interval(board, tally))
    row = replace(
        row,
        score=shown,
        interval=(as_score(low), as_score(high)),
        completed_mean=mean,
        pass_at_k=_pass_rates(tally.repeats, frozenset(Counter(tally.task_passes).items())),
        input_tokens=round(tally.input_tokens / tally.repeats, 1) or None,
        output_tokens=round(tally.output_tokens / tally.repeats, 1) or None,
        cost_usd=round(tally.cost_nanodollars / tally.priced_repeats) / 1e9 if tally.priced_repeats else None,
    )
    return Assessment(row, deficit)


class Table:
    """A board in order. Rows are finished only when asked for, so a page costs no more than its length."""

    def __init__(self, assessments: Iterable[Assessment]) -> None:
        self._entries = in_order = sorted(assessments, key=_order)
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


@lru_cache(maxsize=4096)
def _figures(
    ratio: tuple[int, int], points: int, units: int
) -> tuple[float, float, float, tuple[float, Fraction]]:
    """Remembered, since fractions are slow and a large board has many equal scores."""
    score, mean = Fraction(*ratio), Fraction(points, units * FULL_POINTS)
    return as_score(score), as_score(mean), float(mean - score), (float(1 - score), 1 - score)


def _interval(board: Board, tally: Tally) -> tuple[float, float]:
    sizes = expand(board.task_sizes) if board.scoring == "case" else [1] * len(tally.task_points)
    full = FULL_POINTS * tally.scale * tally.completed
    tasks = Counter(zip([points / full for points in tally.task_points], sizes, strict=True))
    return _interval_of(frozenset(tasks.items()))


@lru_cache(maxsize=1024)
def _interval_of(tasks: frozenset[tuple[tuple[float, int], int]]) -> tuple[float, float]:
    totals, weights = zip(*(task for task, count in tasks for _ in range(count)), strict=True)
    return mean_interval(totals, weights)


@lru_cache(maxsize=1024)
def _pass_rates(repeats: int, tasks: frozenset[tuple[int, int]]) -> dict[int, float]:
    """`tasks` holds (passes, how many tasks passed that often)."""

    def rate(k: int) -> float:
        chances = (float(pass_at_k(repeats, passes, k)) * count for passes, count in tasks)
        return as_score(fsum(chances) / sum(count for _, count in tasks))

    return {k: rate(k) for k in PASS_AT if k <= repeats}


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
