"""Shapes that earlier releases stored and this one only reads. Each is today's event, with what it also held.

The first release wrote no `Tallied`, and did not note whether a setting took effect: so each may have.
"""

from runstone.engine.domain.events import Cancelled, Completed, Cutoff, Failed, Totals

_EVERY_CUTOFF: tuple[Cutoff, ...] = ("length", "stop")


class Completed1(Completed, frozen=True, kw_only=True):
    """For each task, summed over repeats: its points, and how often all its cases passed."""

    task_points: tuple[int, ...]
    task_passes: tuple[int, ...]
    took_effect: tuple[Cutoff, ...] = _EVERY_CUTOFF


class Failed1(Failed, frozen=True, kw_only=True):
    totals: Totals
    took_effect: tuple[Cutoff, ...] = _EVERY_CUTOFF


class Cancelled1(Cancelled, frozen=True, kw_only=True):
    totals: Totals
    took_effect: tuple[Cutoff, ...] = _EVERY_CUTOFF


Stop1 = Failed1 | Cancelled1
Ending1 = Completed1 | Stop1
