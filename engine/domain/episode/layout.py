"""How an episode numbers its steps and draws. A draw is one task in one repeat.

Within one repeat, tasks come in the order of `group_into_tasks` and steps in the order of each task's
cases. Each further repeat continues the numbering.
"""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, groupby

MAX_STEPS = 1_000_000
MAX_REPEATS = 1_000

TaskSizes = tuple[tuple[int, int], ...]


def compress(sizes: Iterable[int]) -> TaskSizes:
    return tuple((size, sum(1 for _ in run)) for size, run in groupby(sizes))


def expand(task_sizes: TaskSizes) -> list[int]:
    return [size for size, count in task_sizes for _ in range(count)]


def case_count(task_sizes: TaskSizes) -> int:
    return sum(size * count for size, count in task_sizes)


def task_count(task_sizes: TaskSizes) -> int:
    return sum(count for _, count in task_sizes)


class Layout:
    def __init__(self, task_sizes: TaskSizes, repeats: int) -> None:
        self._starts = [0, *accumulate(expand(task_sizes))]
        self.tasks = len(self._starts) - 1
        self.cases = self._starts[-1]
        self.draws = self.tasks * repeats
        self.steps = self.cases * repeats

    def steps_of(self, draw: int) -> range:
        repeat, task = divmod(draw, self.tasks)
        offset = repeat * self.cases
        return range(offset + self._starts[task], offset + self._starts[task + 1])

    def draw_of(self, step: int) -> int:
        repeat, case = divmod(step, self.cases)
        return repeat * self.tasks + bisect_right(self._starts, case) - 1
