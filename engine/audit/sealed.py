"""What can be checked of an episode's figures when some of its events are sealed: that they are possible."""

from runstone.engine.domain import events
from runstone.engine.domain.episode import scoring
from runstone.engine.domain.episode.rules import hides_final_tally
from runstone.engine.domain.episode.state import WRONG, EpisodeState
from runstone.engine.domain.events import released, wire
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import WrongState
from runstone.engine.judging.versions import gives_part_marks

_COMPLETED, _FAILED, _CANCELLED = (
    wire.WIRE_TYPES[shape] for shape in (released.Completed1, released.Failed1, released.Cancelled1)
)


def released_ending(wire_type: str, state: EpisodeState) -> released.Ending1 | None:
    """An ending of the first release that is sealed, made again from its type and the steps in view."""
    if wire_type == _FAILED:
        return released.Failed1("unscored_steps", "", totals=scoring.totals(state))
    if wire_type == _CANCELLED:
        return released.Cancelled1("", False, totals=scoring.totals(state))
    if wire_type == _COMPLETED and gives_part_marks(state.spec.judge):
        tally = scoring.tally(state)
        return released.Completed1(scoring.totals(state), task_points=tally.points, task_passes=tally.passes)
    return None


def admit_partly_seen(
    state: EpisodeState,
    event: events.Ending | events.Tallied,
    tally: events.Tally | None,
    sealed_verdicts: int,
    private_steps: int,
) -> None:
    """Each sealed verdict may be worth anything. `tally` is the latest, unless that was sealed too."""
    if isinstance(event, events.Tallied):
        # Only a completion's is in view, since only then are private verdicts.
        each_in_full = event.tally.draws == (state.spec.repeats,) * state.layout.tasks
        possible = each_in_full and not (event.tally.unjudged or event.landing or event.private)
        possible = possible and _tasks_are_possible(state, event.tally.points, event.tally.passes)
    elif isinstance(event, released.Ending1):
        possible = _totals_are_possible(state, event.totals, sealed_verdicts, private_steps)
        if isinstance(event, released.Completed1):
            possible &= _is_complete(state, event.totals) and event.totals.points == sum(event.task_points)
            possible = possible and _tasks_are_possible(state, event.task_points, event.task_passes)
    elif isinstance(event, events.Completed):
        possible = state.tallied_at == state.version and _is_complete(state, event.totals)
        possible &= _totals_are_possible(state, event.totals, sealed_verdicts, private_steps)
        possible &= sum(tally.points) == event.totals.points if tally else hides_final_tally(state.spec)
    else:
        possible = state.tallied_at == state.version
    if not possible:
        raise WrongState("The totals cannot follow from the verdicts, whatever the sealed ones are.")


def _is_complete(state: EpisodeState, totals: events.Totals) -> bool:
    units = state.layout.draws if state.spec.scoring == "task" else state.layout.steps
    return (totals.unscored, totals.units) == (0, units)


def _totals_are_possible(state: EpisodeState, stated: events.Totals, sealed: int, private_steps: int) -> bool:
    seen, scored = scoring.totals(state), stated.passed + stated.failed
    counts_fit = (
        stated.passed >= seen.passed
        and stated.failed >= seen.failed
        and sealed <= private_steps
        and scored == seen.passed + seen.failed + sealed
        and scored + stated.unscored == state.layout.steps
    )
    if state.spec.scoring == "task":
        return counts_fit and 0 <= stated.points <= (stated.units - seen.units) * FULL_POINTS + seen.points
    is_whole = gives_part_marks(state.spec.judge) or stated.points == stated.passed * FULL_POINTS
    return (
        counts_fit
        and is_whole
        and stated.units == scored
        and 0 <= stated.points - seen.points <= sealed * FULL_POINTS
    )


def _tasks_are_possible(state: EpisodeState, points: tuple[int, ...], passes: tuple[int, ...]) -> bool:
    layout = state.layout
    if not len(points) == len(passes) == layout.tasks:
        return False
    seen = scoring.tally(state)
    unseen_steps, may_pass = [0] * layout.tasks, [0] * layout.tasks
    for draw in range(layout.draws):
        steps = layout.steps_of(draw)
        phases = state.phases[steps.start : steps.stop]
        unseen_steps[draw % layout.tasks] += sum(phase < WRONG for phase in phases)
        may_pass[draw % layout.tasks] += WRONG not in phases
    return all(
        seen.passes[task] <= passes[task] <= may_pass[task]
        and (
            points[task] == passes[task] * FULL_POINTS
            if state.spec.scoring == "task"
            else 0 <= points[task] - seen.points[task] <= unseen_steps[task] * FULL_POINTS
        )
        for task in range(layout.tasks)
    )
