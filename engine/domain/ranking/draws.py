"""All the draws of one entry, summed by task, and the row that they make under ranking rule 2."""

from collections import Counter
from fractions import Fraction
from functools import lru_cache
from operator import add, sub

from msgspec import Struct, field
from msgspec.structs import replace

from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import Tally
from runstone.engine.domain.ranking.entries import Board, Entry, task_weights
from runstone.engine.domain.ranking.rows import Assessment, Attempts, interval_of, pass_rates
from runstone.engine.domain.verdict import FULL_POINTS


class EntryDraws(Struct, array_like=True, gc=False):
    """The sum of its episodes' tallies. Its size depends on the suite, not on the number of episodes."""

    attempts: Attempts = field(default_factory=Attempts)
    draws: list[int] = []
    points: list[int] = []
    passes: list[int] = []
    completed_draws: int = 0
    completed_points: int = 0
    unjudged: int = 0
    cut_off: int = 0
    no_answer: int = 0
    # Draws whose tally does not say how many were cut off or held no answer.
    undescribed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced_draws: int = 0
    cost_nanodollars: int = 0
    # Episodes whose regrade has yet to finish.
    regrading: int = 0
    calls: int = 0
    trials_without_calls: int = 0
    # Regrades of an agent's work: those that could not move, and the sum of the rest. That is part of the
    # sums above only while none is left behind.
    left_behind: int = 0
    regraded_work: "EntryDraws | None" = None

    def count(self, tally: Tally, sign: int, *, completed: bool) -> None:
        """Adds an episode's tally, or with a `sign` of -1 takes it back."""
        combine, zeros, draws = add if sign > 0 else sub, [0] * len(tally.draws), sum(tally.draws) * sign
        self.draws = list(map(combine, self.draws or zeros, tally.draws))
        self.points = list(map(combine, self.points or zeros, tally.points))
        self.passes = list(map(combine, self.passes or zeros, tally.passes))
        if completed:
            self.completed_draws += draws
            self.completed_points += sum(tally.points) * sign
        self.unjudged += tally.unjudged * sign
        self.cut_off += (tally.cut_off or 0) * sign
        self.no_answer += (tally.no_answer or 0) * sign
        self.undescribed += draws * (tally.cut_off is None)
        self.calls += tally.calls * sign
        self.trials_without_calls += tally.trials_without_calls * sign
        self.input_tokens += tally.input_tokens * sign
        self.output_tokens += tally.output_tokens * sign
        if tally.cost_nanodollars is not None:
            self.priced_draws += draws
            self.cost_nanodollars += tally.cost_nanodollars * sign

    def count_regraded_work(self, tally: Tally, sign: int, *, completed: bool) -> None:
        self.regraded_work = self.regraded_work or EntryDraws()
        self.regraded_work.count(tally, sign, completed=completed)
        if not self.left_behind:
            self.count(tally, sign, completed=completed)

    def leave_behind(self, runs: int) -> None:
        counted, self.left_behind = not self.left_behind, self.left_behind + runs
        if self.regraded_work and counted == bool(self.left_behind):
            combine = sub if counted else add
            for name in _SUMS_BY_TASK:
                part = getattr(self.regraded_work, name)
                setattr(self, name, list(map(combine, getattr(self, name) or [0] * len(part), part)))
            for name in _SUMS:
                setattr(self, name, combine(getattr(self, name), getattr(self.regraded_work, name)))

    def score(self, board: Board) -> Fraction | None:
        """From 0 to 1: the mean over tasks of each one's mean over its draws. None until all are drawn."""
        if self.regrading or not (self.draws and all(self.draws)):
            return None
        points_by_draws: Counter[int] = Counter()
        for draws, points in zip(self.draws, self.points, strict=True):
            points_by_draws[draws] += points
        return _mean(tuple(points_by_draws.items()), sum(task_weights(board)))


_SUMS_BY_TASK = ("draws", "points", "passes")
# A sum of regraded work counts no runs, so its other whole numbers are 0 and can be added as well.
_SUMS = [name for name, kind in EntryDraws.__annotations__.items() if kind is int]


def assess(board: Board, entry: Entry, drawn: EntryDraws) -> Assessment:
    weights, draws = task_weights(board), sum(drawn.draws)
    tasks, described = len(weights), not drawn.undescribed
    row = replace(
        drawn.attempts.row(board, entry),
        draws=draws,
        stopped_draws=draws - drawn.completed_draws,
        unjudged_draws=drawn.unjudged,
        regrading=drawn.regrading,
        left_behind=drawn.left_behind,
        trials_without_calls=drawn.trials_without_calls,
        tasks_undrawn=drawn.draws.count(0) if drawn.draws else tasks,
        cut_off=drawn.cut_off if described else None,
        no_answer=drawn.no_answer if described else None,
    )
    if (score := drawn.score(board)) is None:
        return Assessment(row)
    means = [points / (FULL_POINTS * count) for points, count in zip(drawn.points, drawn.draws, strict=True)]
    low, high = interval_of(frozenset(Counter(zip(means, weights, strict=True)).items()))
    completed = ((drawn.completed_draws // tasks, drawn.completed_points),)
    shown, deficit = _placed(score)
    row = replace(
        row,
        score=shown,
        interval=(as_score(low), as_score(high)),
        completed_mean=_placed(_mean(completed, sum(weights)))[0] if drawn.completed_draws else None,
        pass_at_k=pass_rates(frozenset(Counter(zip(drawn.draws, drawn.passes, strict=True)).items())),
        calls=round(drawn.calls * tasks / draws, 1) if drawn.calls or entry.harness else None,
        input_tokens=round(drawn.input_tokens * tasks / draws, 1) or None,
        output_tokens=round(drawn.output_tokens * tasks / draws, 1) or None,
        cost_usd=round(drawn.cost_nanodollars * tasks / drawn.priced_draws) / 1e9
        if drawn.priced_draws
        else None,
    )
    return Assessment(row, deficit)


@lru_cache(maxsize=4096)
def _mean(points_by_draws: tuple[tuple[int, int], ...], weight: int) -> Fraction:
    """Remembered, as `_placed` is, since fractions are slow and a large board has many equal scores."""
    return sum(
        (Fraction(points, draws * weight * FULL_POINTS) for draws, points in points_by_draws), Fraction()
    )


@lru_cache(maxsize=4096)
def _placed(score: Fraction) -> tuple[float, tuple[float, Fraction]]:
    return as_score(score), (float(1 - score), 1 - score)
