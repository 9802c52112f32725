"""Intervals and paired differences of completed episodes, from their tallies, and many such tests at once."""

from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

from runstone.engine.domain.episode.layout import expand
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import Created, Tally
from runstone.engine.domain.ranking.pairing import in_points
from runstone.engine.domain.ranking.statistics import PairedDifference, mean_interval, paired_difference
from runstone.engine.domain.verdict import FULL_POINTS

SIGNIFICANCE = 0.05


class TaskScores(NamedTuple):
    """For each task, its weight, and a mean over the repeats that lies between 0 and that weight."""

    totals: list[float]
    weights: list[int]

    def interval(self) -> tuple[float, float]:
        low, high = mean_interval(self.totals, self.weights)
        return as_score(low), as_score(high)

    def difference_from(self, baseline: "TaskScores") -> PairedDifference:
        return in_points(paired_difference(list(map(sub, self.totals, baseline.totals)), self.weights))


def scores_in(created: Created, tally: Tally) -> TaskScores:
    weights = [1] * len(tally.draws) if created.spec.scoring == "task" else expand(created.task_sizes)
    totals = [points / (draws * FULL_POINTS) for points, draws in zip(tally.points, tally.draws, strict=True)]
    return TaskScores(totals, weights)


def holm_adjusted(p_values: Sequence[float]) -> list[float]:
    """Holm's method: the chance that any true null falls below a level is at most that level."""
    adjusted, so_far = [1.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        so_far = adjusted[index] = min(1.0, max(so_far, p_values[index] * (len(p_values) - place)))
    return adjusted
