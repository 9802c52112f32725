"""95% intervals and paired tests for bounded scores, clustered by task.

docs/reference/statistics.md has the method.

Both are one score test, inverted. Bounds come from IEEE arithmetic and exact sums alone, so they depend
on neither the machine nor the order of the tasks.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import ceil, comb, erfc, floor, fsum, inf, sqrt

from msgspec import Struct

_CRITICAL_VALUE = 3.841458820694124  # chi-squared with one degree of freedom, at 95%
_LARGEST_STATISTIC = 1400.0  # a p-value near the smallest float
_BISECTIONS = 44
_PLACES = 6
_SUMMING_ERROR = 1e-9


class PairedDifference(Struct, frozen=True):
    """Candidate minus baseline. `significant` holds exactly when the interval leaves out zero."""

    mean: float
    low: float
    high: float
    p_value: float
    significant: bool


def mean_interval(totals: Sequence[float], weights: Sequence[float]) -> tuple[float, float]:
    """The interval of sum(totals) / sum(weights), within 0..1.

    Task i holds `weights[i]` steps, whose scores (each 0..1) sum to `totals[i]`. Only the ratios of the
    weights matter, so repeating the same results does not narrow the interval.
    """
    tasks = _task_means(totals, weights, lowest=0.0)
    if not tasks:
        return 0.0, 1.0
    from_below = _ScoreTest(tasks, lowest=0.0)
    from_above = _ScoreTest(_mirrored(tasks), lowest=-1.0)
    return _round_outwards(from_below.lower_bound(), -from_above.lower_bound())


def paired_difference(differences: Sequence[float], weights: Sequence[float]) -> PairedDifference:
    """The interval and test of sum(differences) / sum(weights), within -1..1.

    Task i holds `weights[i]` pairs, whose differences (each -1..1) sum to `differences[i]`.
    """
    tasks = _task_means(differences, weights, lowest=-1.0)
    if not tasks:
        return PairedDifference(0.0, -1.0, 1.0, 1.0, significant=False)
    # The continuity correction is one changed task's worth. Without it, four wins to none would pass.
    moved = fsum(map(abs, differences))
    correction = fsum(change * change for change in differences) / moved / fsum(weights) if moved else 0.0
    from_below = _ScoreTest(tasks, lowest=-1.0, correction=correction)
    from_above = _ScoreTest(_mirrored(tasks), lowest=-1.0, correction=correction)
    low, high = _round_outwards(from_below.lower_bound(), -from_above.lower_bound())
    return PairedDifference(
        mean=round(from_below.mean, _PLACES) + 0.0,
        low=low,
        high=high,
        p_value=(from_below if from_below.mean > 0 else from_above).p_value_at_zero(),
        significant=low > 0 or high < 0,
    )


def pass_at_k(attempts: int, passes: int, k: int) -> Fraction:
    """The chance that k of the attempts, drawn without replacement, include a pass."""
    if not (0 <= passes <= attempts and 1 <= k <= attempts):
        raise ValueError(f"pass@{k} is undefined for {passes} passes in {attempts} attempts")
    return 1 - Fraction(comb(attempts - passes, k), comb(attempts, k))


class _ScoreTest:
    """Tests whether the true mean lies above a hypothesis, for task means that cannot go below `lowest`.

    The variance is that of the likeliest distribution whose mean is the hypothesis. That distribution may
    hold tasks at `lowest` though the sample has none, which keeps small and unanimous suites honest.
    """

    def __init__(self, tasks: dict[float, list[float]], lowest: float, correction: float = 0.0) -> None:
        total = fsum(weight for weights in tasks.values() for weight in weights)
        self._lowest = lowest
        self._correction = correction
        self._levels = [
            (value, fsum(weights) / total, fsum(weight * weight for weight in weights) / (total * total))
            for value, weights in tasks.items()
        ]
        self._kish_size = 1 / fsum(squared_share for _, _, squared_share in self._levels)
        self.mean = max(lowest, fsum(value * share for value, share, _ in self._levels))

    def lower_bound(self) -> float:
        start, end = self._lowest, self.mean
        if start < 0 < end:
            # Deciding zero first makes the interval agree with the p-value whatever the weights are.
            start, end = (0.0, end) if self._rejects(0.0, _CRITICAL_VALUE) else (start, 0.0)
        return _last_true(lambda hypothesis: self._rejects(hypothesis, _CRITICAL_VALUE), start, end)

    def p_value_at_zero(self) -> float:
        statistic = _last_true(lambda threshold: self._rejects(0.0, threshold), 0.0, _LARGEST_STATISTIC)
        return float(f"{erfc(sqrt(statistic / 2)):.4g}")

    def _rejects(self, hypothesis: float, threshold: float) -> bool:
        """Whether size * excess² / variance is over the threshold.

        The likeliest distribution divides each share by 1 + tilt * (value - hypothesis), and its variance
        is gap / tilt. So it is enough to ask whether the true tilt is over the one that the threshold needs.
        """
        gap = self.mean - hypothesis
        excess = gap - self._correction
        if excess < _SUMMING_ERROR:
            return False
        tilt = threshold * gap / (self._effective_size(hypothesis) * excess * excess)
        if tilt * (hypothesis - self._lowest) >= 1:
            return False
        pulls = (
            share * (value - hypothesis) / (1 + tilt * (value - hypothesis))
            for value, share, _ in self._levels
        )
        return fsum(pulls) > 0

    def _effective_size(self, hypothesis: float) -> float:
        """Kish's effective number of tasks, or fewer where the large tasks are the ones that stray."""
        squares = [(value - hypothesis) * (value - hypothesis) for value, _, _ in self._levels]
        spread = fsum(square * level[1] for square, level in zip(squares, self._levels, strict=True))
        error = fsum(square * level[2] for square, level in zip(squares, self._levels, strict=True))
        return min(self._kish_size, spread / error)


def _task_means(totals: Sequence[float], weights: Sequence[float], lowest: float) -> dict[float, list[float]]:
    """The tasks' weights, grouped by task mean: most suites have few distinct means."""
    tasks = defaultdict(list)
    for total, weight in zip(totals, weights, strict=True):
        if total == weight == 0:
            continue
        if not (0 < weight < inf and lowest - _SUMMING_ERROR <= total / weight <= 1 + _SUMMING_ERROR):
            raise ValueError(f"{weight} scores between {lowest} and 1 cannot sum to {total}")
        tasks[min(1.0, max(lowest, total / weight))].append(weight)
    return tasks


def _mirrored(tasks: dict[float, list[float]]) -> dict[float, list[float]]:
    return {-value: weights for value, weights in tasks.items()}


def _last_true(holds: Callable[[float], bool], start: float, end: float) -> float:
    for _ in range(_BISECTIONS):
        middle = (start + end) / 2
        start, end = (middle, end) if holds(middle) else (start, middle)
    return start


def _round_outwards(low: float, high: float) -> tuple[float, float]:
    scale = 10**_PLACES
    return floor(low * scale) / scale, ceil(high * scale) / scale
