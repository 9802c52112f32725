"""Every route and page, and the main commands, at the usual size and at ten times that."""

from collections.abc import Callable
from functools import partial, update_wrapper

from ops.bench.bench import Bench
from ops.bench.commands import Failed
from ops.bench.wide import boards, history, large_cases, local_records, long_replies, many_cases, trials
from ops.bench.wide.costs import COLUMNS, SAME, Cost, cells, outgrown
from ops.bench.wide.reads import all_routes
from ops.bench.wide.tour import SCALES, Tour

Subject = Callable[[Tour], None]

# A read that is quicker than this at 10x gets no row of its own.
QUICK_SECONDS = 0.1
SUBJECTS: dict[str, Subject] = {
    "history": history.history,
    "cases": many_cases.many_cases,
    "large": large_cases.large_cases,
    "replies": long_replies.long_replies,
    "tasks": trials.many_tasks,
    "grading": trials.grading_again,
    "turns": trials.long_trials,
    "artifacts": trials.artifacts,
    "suite": boards.suite_run,
    "regrade": boards.regrade,
    "records": local_records.local_records,
}


def wide(bench: Bench) -> None:
    """All that follow: time, memory and bytes stored, at a tenth of the sizes named and at those."""
    tours = [tour for subject in SUBJECTS.values() for tour in _measure(subject, bench)]
    unread = set(all_routes()).difference(*(tour.routes_read for tour in tours))
    _fail_for(tours, *(f"No subject reads {route}." for route in sorted(unread)))


def _alone(subject: Subject, bench: Bench) -> None:
    _fail_for(_measure(subject, bench))


def _measure(subject: Subject, bench: Bench) -> list[Tour]:
    small, large = tours = [Tour(bench, scale) for scale in SCALES]
    for tour in tours:
        with tour.going_on():
            subject(tour)
    quick = []
    for name in filter(large.costs.__contains__, small.costs):
        both = small.costs[name], large.costs[name]
        if name.startswith("GET ") and both[1].seconds < QUICK_SECONDS and not outgrown(*both):
            quick.append(both)
        else:
            flags = ", ".join(f"**{what}**" for what in outgrown(*both))
            bench.add(COLUMNS, name, f"{both[1].grows}x", *cells(*both), flags)
    if quick:
        slowest = (Cost(SAME, max(cost.seconds for cost in costs)) for costs in zip(*quick, strict=True))
        bench.add(COLUMNS, f"The slowest of {len(quick)} other GETs there", "", *cells(*slowest), "")
    return tours


def _fail_for(tours: list[Tour], *more: str) -> None:
    if failures := [*(failure for tour in tours for failure in tour.failures), *more]:
        raise Failed("\n".join(failures))


BENCHMARKS: dict[str, Callable[[Bench], None]] = {"wide": wide} | {
    f"wide-{name}": update_wrapper(partial(_alone, subject), subject) for name, subject in SUBJECTS.items()
}
