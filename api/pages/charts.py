"""Where a chart's marks go. Templates draw them as SVG, with x in percent so that any width will do."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from runstone.api.views.leaderboards import RankChange
from runstone.api.views.steps import Call
from runstone.engine.domain.ranking.rows import Row

# The leading entries, each of which has a colour of its own in every chart.
ENTRIES_CHARTED = 6
_MILLISECOND = timedelta(milliseconds=1)
_THINNEST_BAR = 0.4


class Bar(NamedTuple):
    call: Call
    x: float
    width: float


class Waterfall(NamedTuple):
    bars: list[Bar]
    span_ms: float


class RankLine(NamedTuple):
    """`ranks` holds the entry's rank after each change, oldest first, and None while it had none."""

    row: Row
    ranks: list[int | None]


class RankChart(NamedTuple):
    paths: list[tuple[Row, str]]
    ticks: list[tuple[int, float]]


class Dot(NamedTuple):
    row: Row
    series: int | None
    x: float
    y: float


class CostChart(NamedTuple):
    """`scores` and `costs` are ticks, each with its place."""

    dots: list[Dot]
    frontier: str
    scores: list[tuple[int, float]]
    costs: list[tuple[str, float]]


def cost_chart(rows: Sequence[Row]) -> CostChart | None:
    """In a box of 100 by 100. None unless two rows have both a score and a cost."""
    priced = [(row.cost_usd, row.score, row) for row in rows if row.cost_usd and row.score is not None]
    if len(priced) < 2:
        return None
    priced.sort(key=lambda each: (each[0], -each[1]))
    low = math.floor(math.log10(priced[0][0]))
    high = max(low + 1, math.ceil(math.log10(priced[-1][0])))

    def across(cost: float) -> float:
        return round(6 + 88 * (math.log10(cost) - low) / (high - low), 2)

    def height(score: float) -> float:
        return round(88 - 0.78 * score, 2)

    series = {row.entry: place for place, row in enumerate(rows[:ENTRIES_CHARTED])}
    dots = [Dot(row, series.get(row.entry), across(cost), height(score)) for cost, score, row in priced]
    frontier: list[Dot] = []
    for dot in dots:
        if not frontier or dot.y < frontier[-1].y:
            frontier.append(dot)
    powers = range(low, high + 1, -(-(high - low) // 4))
    return CostChart(
        dots,
        "M" + "L".join(f"{dot.x} {dot.y}" for dot in frontier),
        [(score, height(score)) for score in range(0, 101, 25)],
        [
            (f"${10.0**power:,.{max(2, -power) if power < 0 else 0}f}", across(10.0**power))
            for power in powers
        ],
    )


def waterfall(calls: Sequence[Call]) -> Waterfall:
    ordered = sorted(calls, key=lambda call: call.started_at)
    starts = [(call.started_at - ordered[0].started_at) / _MILLISECOND for call in ordered]
    span = max([1.0, *(start + call.duration_ms for start, call in zip(starts, ordered, strict=True))])
    bars = []
    for start, call in zip(starts, ordered, strict=True):
        width = max(100 * call.duration_ms / span, _THINNEST_BAR)
        bars.append(Bar(call, round(min(100 * start / span, 100 - width), 2), round(width, 2)))
    return Waterfall(bars, span)


def rank_line(row: Row, newest_first: Sequence[RankChange]) -> RankLine:
    """Undoes the changes one by one, from the row's present rank."""
    rank, ranks = row.rank, []
    for change in newest_first:
        ranks.append(rank)
        if change.entry == row.entry:
            rank = change.rank_before
        for move in change.others:
            if move.entry == row.entry:
                rank = move.rank_before
    return RankLine(row, ranks[::-1])


def rank_chart(lines: Sequence[RankLine]) -> RankChart:
    """In a box of 100 by 100, with the first rank on top."""
    worst = max([2, *(rank for line in lines for rank in line.ranks if rank)])

    def height(rank: int) -> float:
        return round(8 + 84 * (rank - 1) / (worst - 1), 2)

    paths = []
    for number, (row, ranks) in enumerate(lines):
        # Tied entries would hide each other.
        apart, width, path = 1.5 * (number - (len(lines) - 1) / 2), 100 / max(len(ranks), 1), []
        for place, rank in enumerate(ranks):
            if rank:
                pen = "L" if place and ranks[place - 1] else "M"
                left, right = (place + 0.1) * width, (place + 0.9) * width
                path.append(f"{pen}{left:.2f} {height(rank) + apart:.2f}H{right:.2f}")
        paths.append((row, "".join(path)))
    return RankChart(paths, [(rank, height(rank)) for rank in range(1, worst + 1, -(-worst // 6))])
