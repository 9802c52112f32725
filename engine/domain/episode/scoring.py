"""From verdicts to an episode's score. A change here is a new evaluator version."""

from collections.abc import Iterator
from fractions import Fraction

from runstone.engine.domain.episode.state import PASSED, WRONG, EpisodeState
from runstone.engine.domain.events import Completed, Totals
from runstone.engine.domain.verdict import FULL_POINTS


def totals(state: EpisodeState) -> Totals:
    passed, failed = state.phases.count(PASSED), state.phases.count(WRONG)
    if state.spec.scoring == "task":
        decided = [all_passed for all_passed in _task_results(state) if all_passed is not None]
        points, units = sum(decided) * FULL_POINTS, len(decided)
    else:
        points, units = sum(state.points), passed + failed
    return Totals(
        passed=passed,
        failed=failed,
        unscored=state.layout.steps - passed - failed,
        points=points,
        units=units,
        input_tokens=state.input_tokens,
        output_tokens=state.output_tokens,
        cost_nanodollars=state.cost_nanodollars,
    )


def completion(state: EpisodeState) -> Completed:
    layout = state.layout
    points, passes = [0] * layout.tasks, [0] * layout.tasks
    for call, all_passed in enumerate(_task_results(state)):
        steps = layout.steps_of(call)
        points[call % layout.tasks] += sum(state.points[steps.start : steps.stop])
        passes[call % layout.tasks] += bool(all_passed)
    if state.spec.scoring == "task":
        points = [count * FULL_POINTS for count in passes]
    return Completed(totals(state), tuple(points), tuple(passes))


def mean(of: Totals) -> Fraction:
    """The mean over the scored units, from 0 to 1."""
    return Fraction(of.points, of.units * FULL_POINTS)


def as_score(share: Fraction | float) -> float:
    return round(float(share * 100), 10)


def step_score(points: int) -> float:
    return points * 100 / FULL_POINTS


def _task_results(state: EpisodeState) -> Iterator[bool | None]:
    """For each call, whether all its cases passed. One wrong case decides it; None is undecided."""
    for call in range(state.layout.calls):
        steps = state.layout.steps_of(call)
        phases = state.phases[steps.start : steps.stop]
        yield False if WRONG in phases else phases.count(PASSED) == len(phases) or None
