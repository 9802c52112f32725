"""Ranking rule 1, frozen: it is kept to replay the exports that were published under it.

The score is the mean over completed episodes, lowered by whichever stopped episodes would lower it.
"""

from collections import Counter
from fractions import Fraction
from math import lcm

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import case_count
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import released
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.entries import Board, Entry, place_of, task_weights
from runstone.engine.domain.ranking.rows import Assessment, Attempts, interval_of, pass_rates
from runstone.engine.domain.verdict import FULL_POINTS


class _Episode(Struct, gc=False):
    """`stopped` stays through a resume, until the episode ends again."""

    entry: Entry
    repeats: int
    task_size: int
    ending: released.Ending1 | None = None
    stopped: tuple[int, int] | None = None


class RankingV1:
    ROW_FIELDS = (
        *("rank", "rank_range", "entry", "model", "owner", "by_challenge_owner", "skill", "settings"),
        *("score", "interval", "completed_mean", "pass_at_k", "attempts", "completed", "cancelled", "failed"),
        *("disqualified", "running", "variants", "input_tokens", "output_tokens", "cost_usd"),
        "disqualifications",
    )

    def __init__(self) -> None:
        self.boards: dict[str, Board] = {}
        self._episodes: dict[str, _Episode] = {}
        self._entries: dict[str, dict[Entry, tuple[Attempts, list[_Episode]]]] = {}

    def feed(self, recorded: Recorded) -> None:
        event = recorded.event
        if isinstance(event, events.Created) and event.spec.rejudges is None:
            self._enter(recorded.stream, event)
        episode = self._episodes.get(recorded.stream)
        if episode is None or not isinstance(event, released.Ending1 | events.Resumed | events.Disqualified):
            return
        attempts, _ = self._entries[episode.entry.board][episode.entry]
        if episode.ending is not None:
            attempts.count(episode.ending, -1)
        episode.ending = None
        if isinstance(event, events.Disqualified):
            attempts.disqualify(recorded.stream, event)
            episode.stopped = None
        elif isinstance(event, released.Ending1):
            attempts.count(event, +1)
            episode.ending, episode.stopped = event, _as_weighed(event, episode.task_size)

    def assessments(self, board: str) -> list[Assessment]:
        return [_assess(self.boards[board], entry, *of) for entry, of in self._entries[board].items()]

    def _enter(self, stream: str, created: events.Created) -> None:
        board, entry = place_of(created, created.spec.settings.normalised())
        self.boards[board.id], sizes = board, created.task_sizes
        task_size = case_count(sizes) // sum(count for _, count in sizes) if board.scoring == "case" else 1
        self._episodes[stream] = _Episode(entry, created.spec.repeats, task_size)
        attempts, episodes = self._entries.setdefault(board.id, {}).setdefault(entry, (Attempts(), []))
        attempts.total += 1
        episodes.append(self._episodes[stream])


def _as_weighed(ending: released.Ending1, task_size: int) -> tuple[int, int] | None:
    """A stopped episode's points and units. A cancelled one is rounded up to whole tasks."""
    totals = ending.totals
    if isinstance(ending, released.Completed1) or not totals.units:
        return None
    units = totals.units
    if isinstance(ending, released.Cancelled1):
        units += min(-units % task_size, totals.unscored)
    return totals.points * units // totals.units, units


def _assess(board: Board, entry: Entry, attempts: Attempts, episodes: list[_Episode]) -> Assessment:
    row, scale = attempts.row(board, entry), lcm(*(each.repeats for each in episodes))
    done = [(each.ending, each.repeats) for each in episodes if isinstance(each.ending, released.Completed1)]
    if not done:
        return Assessment(row)
    points = sum(ending.totals.points * scale // repeats for ending, repeats in done)
    units = sum(ending.totals.units * scale // repeats for ending, repeats in done)
    mean, score = Fraction(points, units * FULL_POINTS), _lowered(points, units, episodes, scale)
    by_task = zip(
        *([p * scale // repeats for p in ending.task_points] for ending, repeats in done), strict=True
    )
    means = [sum(task) / (FULL_POINTS * scale * len(done)) for task in by_task]
    bounds = interval_of(frozenset(Counter(zip(means, task_weights(board), strict=True)).items()))
    low, high = (max(0.0, bound - float(mean - score)) for bound in bounds)
    draws = sum(repeats for _, repeats in done)
    passes = ((draws, sum(task)) for task in zip(*(ending.task_passes for ending, _ in done), strict=True))
    costs = [(cost, n) for ending, n in done if (cost := ending.totals.cost_nanodollars) is not None]
    row = replace(
        row,
        score=as_score(score),
        interval=(as_score(low), as_score(high)),
        completed_mean=as_score(mean),
        pass_at_k=pass_rates(frozenset(Counter(passes).items())),
        input_tokens=round(sum(ending.totals.input_tokens for ending, _ in done) / draws, 1) or None,
        output_tokens=round(sum(ending.totals.output_tokens for ending, _ in done) / draws, 1) or None,
        cost_usd=round(sum(cost for cost, _ in costs) / sum(n for _, n in costs)) / 1e9 if costs else None,
    )
    return Assessment(row, (float(1 - score), 1 - score))


def _lowered(points: int, units: int, episodes: list[_Episode], scale: int) -> Fraction:
    """Stopped episodes are pooled by whole score. Pools join, worst first, while each lowers the mean."""
    pools: dict[int, tuple[int, int]] = {}
    for episode in episodes:
        if episode.stopped:
            more_points, more_units = (figure * scale // episode.repeats for figure in episode.stopped)
            whole_score = more_points * 100 // (more_units * FULL_POINTS)
            pooled_points, pooled_units = pools.get(whole_score, (0, 0))
            pools[whole_score] = (pooled_points + more_points, pooled_units + more_units)
    for _, (more_points, more_units) in sorted(pools.items()):
        if more_points * units < points * more_units:
            points, units = points + more_points, units + more_units
    return Fraction(points, units * FULL_POINTS)
