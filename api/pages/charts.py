"""Where a chart's marks go. Templates draw them as SVG, with x in percent so that any width will do."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from runstone.api.views.leaderboards import RankChange
from runstone.api.views.steps import Call
from runstone.engine.domain.ranking.rows import Row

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
