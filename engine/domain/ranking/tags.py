"""Scores of the groups of cases that share a tag's value. privacy.py says which groups a reader gets."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from msgspec import Struct

from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.ranking.draws import EntryDraws
from runstone.engine.domain.ranking.rows import interval_of
from runstone.engine.domain.verdict import FULL_POINTS

T = TypeVar("T")

# A tag with more values than this names cases rather than groups them.
MAX_VALUES = 1_000

# By a tag's name and value: where its cases stand in one repeat.
Groups = dict[str, dict[str, list[int]]]


class TagScore(Struct, frozen=True):
    """`score` and its 95% `interval` run from 0 to 100, and are null unless all `cases` were scored."""

    score: float | None
    cases: int
    interval: tuple[float, float] | None


ByTag = dict[str, dict[str, TagScore]]


# A scored step, its points, and whether it passed.
Mark = tuple[int, int, bool]


def groups_of(cases: Iterable[Case]) -> Groups:
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for index, case in enumerate(cases):
        for name, value in case.tags.items():
            groups[name][value].append(index)
    return {name: dict(sorted(values.items())) for name, values in sorted(groups.items())}


def for_each_group(groups: Groups, measure: Callable[[list[int]], T | None]) -> dict[str, dict[str, T]]:
    """Less the groups for which `measure` gives None."""
    measured = {
        name: {value: found for value, group in values.items() if (found := measure(group)) is not None}
        for name, values in groups.items()
        if len(values) <= MAX_VALUES
    }
    return {name: values for name, values in measured.items() if values}


def episode_by_tag(groups: Groups, layout: Layout, scoring: Scoring, marks: Iterable[Mark]) -> ByTag:
    """Each group is scored as an episode of its cases alone would be."""
    repeats = layout.steps // layout.cases
    # For each case. The last holds a bit for each repeat in which it failed.
    scored, points, failures = ([0] * layout.cases for _ in range(3))
    for step, earned, passed in marks:
        repeat, case = divmod(step, layout.cases)
        scored[case] += 1
        points[case] += earned
        failures[case] |= (not passed) << repeat

    def of_task(cases: list[int]) -> tuple[int, int, int]:
        if scoring == "case":
            return sum(points[case] for case in cases), repeats, len(cases)
        failed = 0
        for case in cases:
            failed |= failures[case]
        return (repeats - failed.bit_count()) * FULL_POINTS, repeats, 1

    def of_group(group: list[int]) -> TagScore:
        if any(scored[case] < repeats for case in group):
            return TagScore(None, len(group), None)
        return _tag_score(map(of_task, _by_task(group, layout).values()), len(group))

    return for_each_group(groups, of_group)


class BoardGroup(NamedTuple):
    """`tasks` gives the weight of each of the group's tasks."""

    cases: list[int]
    tasks: dict[int, int]


def board_group(group: list[int], layout: Layout, scoring: Scoring) -> BoardGroup | None:
    """None where it holds part of a task, since a board knows only whole tasks' points."""
    tasks = _by_task(group, layout)
    if any(len(cases) < len(layout.steps_of(task)) for task, cases in tasks.items()):
        return None
    return BoardGroup(group, {task: len(cases) if scoring == "case" else 1 for task, cases in tasks.items()})


def entry_score(group: BoardGroup, drawn: EntryDraws) -> TagScore:
    """By the rule of the entry's own score."""
    if not (drawn.draws and all(drawn.draws[task] for task in group.tasks)):
        return TagScore(None, len(group.cases), None)
    tasks = ((drawn.points[task], drawn.draws[task], weight) for task, weight in group.tasks.items())
    return _tag_score(tasks, len(group.cases))


def _by_task(group: Sequence[int], layout: Layout) -> dict[int, list[int]]:
    tasks = defaultdict(list)
    for case in group:
        tasks[layout.draw_of(case)].append(case)
    return tasks


def _tag_score(tasks: Iterable[tuple[int, int, int]], cases: int) -> TagScore:
    """Each task is its points, the draws that earned them, and its weight."""
    total, weights, means = Fraction(), 0, Counter[tuple[float, int]]()
    for (points, draws, weight), count in Counter(tasks).items():
        total += Fraction(points * count, draws * FULL_POINTS)
        weights += weight * count
        means[points / (draws * FULL_POINTS), weight] += count
    low, high = interval_of(frozenset(means.items()))
    return TagScore(as_score(total / weights), cases, (as_score(low), as_score(high)))
