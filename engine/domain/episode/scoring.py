"""From verdicts to an episode's score, and to the tally that it gives its board."""

from collections.abc import Iterator
from fractions import Fraction

from runstone.engine.domain.episode.lifecycle import Spending, roughly
from runstone.engine.domain.episode.state import PASSED, STARTED, WRONG, EpisodeState
from runstone.engine.domain.events import Tally, Totals
from runstone.engine.domain.verdict import FULL_POINTS


def totals(state: EpisodeState) -> Totals:
    passed, failed = state.phases.count(PASSED), state.phases.count(WRONG)
    if state.spec.scoring == "task":
        decided = [all_passed for all_passed in _draw_results(state) if all_passed is not None]
        points, units = sum(decided) * FULL_POINTS, len(decided)
    else:
        points, units = sum(state.points), passed + failed
    spent = _fit_to_publish(state, state.model_spending)
    return Totals(
        passed=passed,
        failed=failed,
        unscored=state.layout.steps - passed - failed,
        points=points,
        units=units,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cost_nanodollars=spent.cost_nanodollars,
    )


def tally(state: EpisodeState, *, landing: bool = False) -> Tally:
    """Every answer and begun trial counts, judged or not. While `landing`, so does every call in flight."""
    layout, by_task, unjudged = state.layout, state.spec.scoring == "task", 0
    draws, points, passes = ([0] * layout.tasks for _ in range(3))
    may_be_in_flight = landing and state.attempt_is_live and not state.spec.runs_trials
    for draw, answered in enumerate(state.answered_at):
        steps, task = layout.steps_of(draw), draw % layout.tasks
        phases = state.phases[steps.start : steps.stop]
        if answered or draw in state.begun or (may_be_in_flight and STARTED in phases):
            draws[task] += 1
            points[task] += sum(state.points[steps.start : steps.stop])
            worst = min(phases)
            passes[task] += worst == PASSED
            unjudged += worst < WRONG and not (by_task and WRONG in phases)
    spent = _fit_to_publish(state, state.copied_spending if state.spec.regrade else state.model_spending)
    return Tally(
        draws=tuple(draws),
        points=tuple([count * FULL_POINTS for count in passes] if by_task else points),
        passes=tuple(passes),
        unjudged=unjudged,
        cut_off=state.cut_off,
        no_answer=state.no_answer,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cost_nanodollars=spent.cost_nanodollars,
        calls=roughly(state.trial_calls) if _is_rounded(state) else state.trial_calls,
        trials_without_calls=state.trials_without_calls,
    )


def mean(of: Totals) -> Fraction:
    """The mean over the scored units, from 0 to 1."""
    return Fraction(of.points, of.units * FULL_POINTS)


def as_score(share: Fraction | float) -> float:
    return round(float(share * 100), 10)


def step_score(points: int) -> float:
    return points * 100 / FULL_POINTS


def _is_rounded(state: EpisodeState) -> bool:
    return state.spec.harness is not None and state.has_private_steps


def _fit_to_publish(state: EpisodeState, spent: Spending) -> Spending:
    return spent.rounded() if _is_rounded(state) else spent


def _draw_results(state: EpisodeState) -> Iterator[bool | None]:
    """For each draw, whether all its cases passed. One wrong case decides it; None is undecided."""
    for draw in range(state.layout.draws):
        steps = state.layout.steps_of(draw)
        phases = state.phases[steps.start : steps.stop]
        yield False if WRONG in phases else phases.count(PASSED) == len(phases) or None
