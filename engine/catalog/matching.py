"""Which of an earlier version's tasks asked the model exactly what a later version's do."""

from collections import defaultdict, deque
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from runstone.engine.catalog.assignment import tasks_of
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.events import wire
from runstone.engine.judging.step import Evaluator


class Asking(NamedTuple):
    """A challenge version, as episodes of one evaluator and runner put it to the model."""

    suite: Suite
    evaluator: str
    runner: events.Runner

    @property
    def tasks(self) -> Sequence[Sequence[Case]]:
        return tasks_of(self.suite, self.runner)

    def requests(self) -> list[bytes]:
        evaluator = Evaluator(self.suite.challenge, self.evaluator)
        return [
            sha256(wire.encode((evaluator.messages(task), task[0].tools))).digest() for task in self.tasks
        ]


def matching_tasks(earlier: Asking, later: Asking) -> list[int] | None:
    """For each later task, the earlier one that asked the same. None unless every later task has one.

    Tasks may have been dropped or reordered, and what the model never sees may have changed.
    """
    unused: dict[bytes, deque[int]] = defaultdict(deque)
    for task, request in enumerate(earlier.requests()):
        unused[request].append(task)
    try:
        return [unused[request].popleft() for request in later.requests()] or None
    except IndexError:
        return None
