"""What one entry's episodes add up to. Its size depends on the suite, not on the number of episodes."""

from fractions import Fraction
from math import lcm

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.verdict import FULL_POINTS

DISQUALIFICATIONS_SHOWN = 5


class Disqualification(Struct, frozen=True):
    episode: str
    by: str
    reason: str


class Tally(Struct, array_like=True, gc=False):
    """Points and units are in 1/`scale` of a repeat, so that every episode weighs the same in whole numbers.

    `abandoned` holds (points, units) of cancelled and failed episodes, pooled by their whole score.
    `resumed` holds the totals with which reopened episodes stay in those pools until they end again.
    """

    attempts: int = 0
    completed: int = 0
    cancelled: int = 0
    failed: int = 0
    disqualified: int = 0
    disqualifications: tuple[Disqualification, ...] = ()

    scale: int = 1
    points: int = 0
    units: int = 0
    abandoned: dict[int, tuple[int, int]] = {}
    task_points: list[int] = []
    task_passes: list[int] = []

    repeats: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced_repeats: int = 0
    cost_nanodollars: int = 0

    resumed: dict[str, events.Totals] = {}

    def count(self, ending: events.Ending, repeats: int, sign: int) -> None:
        """Adds an episode's ending, or with a `sign` of -1 takes it back."""
        if self.scale % repeats:
            self._rescale(lcm(self.scale, repeats) // self.scale)
        weight = sign * self.scale // repeats
        if isinstance(ending, events.Completed):
            self._count_completed(ending, repeats, sign, weight)
            return
        if isinstance(ending, events.Failed):
            self.failed += sign
        else:
            self.cancelled += sign
        self._count_abandoned(ending.totals, weight)

    def reopen(self, episode: str, totals: events.Totals, repeats: int) -> None:
        """Without this, resuming a bad run and leaving it open would hide its verdicts."""
        self.resumed[episode] = totals
        self._count_abandoned(totals, self.scale // repeats)

    def close(self, episode: str, repeats: int) -> None:
        if totals := self.resumed.pop(episode, None):
            self._count_abandoned(totals, -self.scale // repeats)

    def disqualify(self, episode: str, event: events.Disqualified) -> None:
        self.disqualified += 1
        newest = Disqualification(episode, event.by, event.reason)
        self.disqualifications = (newest, *self.disqualifications)[:DISQUALIFICATIONS_SHOWN]

    def score(self) -> Fraction | None:
        """From 0 to 1. Taking the worst pools first means that a middling one cannot dilute them."""
        if not self.completed:
            return None
        points, units = self.points, self.units
        for _, (more_points, more_units) in sorted(self.abandoned.items()):
            if more_points * units < points * more_units:
                points, units = points + more_points, units + more_units
        return Fraction(points, units * FULL_POINTS)

    def _count_completed(self, ending: events.Completed, repeats: int, sign: int, weight: int) -> None:
        totals = ending.totals
        self.completed += sign
        self.points += totals.points * weight
        self.units += totals.units * weight
        if not self.task_points:
            self.task_points, self.task_passes = [0] * len(ending.task_points), [0] * len(ending.task_points)
        for task, points in enumerate(ending.task_points):
            self.task_points[task] += points * weight
            self.task_passes[task] += ending.task_passes[task] * sign
        self.repeats += repeats * sign
        self.input_tokens += totals.input_tokens * sign
        self.output_tokens += totals.output_tokens * sign
        if totals.cost_nanodollars is not None:
            self.priced_repeats += repeats * sign
            self.cost_nanodollars += totals.cost_nanodollars * sign

    def _count_abandoned(self, totals: events.Totals, weight: int) -> None:
        if not totals.units:
            return
        whole_score = totals.points * 100 // (totals.units * FULL_POINTS)
        points, units = self.abandoned.pop(whole_score, (0, 0))
        if units := units + totals.units * weight:
            self.abandoned[whole_score] = (points + totals.points * weight, units)

    def _rescale(self, factor: int) -> None:
        self.scale *= factor
        self.points *= factor
        self.units *= factor
        self.task_points = [points * factor for points in self.task_points]
        self.abandoned = {
            whole_score: (points * factor, units * factor)
            for whole_score, (points, units) in self.abandoned.items()
        }
