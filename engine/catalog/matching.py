"""Which of an earlier version's tasks asked the model exactly what a later version's do."""

from collections import defaultdict, deque
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from runstone.engine.catalog.assignment import tasks_of
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain import events
from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.events import wire
from runstone.engine.judging.step import Evaluator


class Asking(NamedTuple):
    """A challenge version, as episodes of one evaluator and runner put it to the model."""

    suite: Suite
    evaluator: str
    runner: events.RunnerKind

    @property
    def tasks(self) -> Sequence[Sequence[Case]]:
        return tasks_of(self.suite, self.runner)

    def requests(self) -> list[bytes]:
        blueprint = self.suite.challenge.blueprint
        evaluator = Evaluator(self.suite.challenge, self.evaluator)
        return [
            sha256(
                wire.encode((evaluator.messages(task), task[0].tools, _given(blueprint, task[0])))
            ).digest()
            for task in self.tasks
        ]


def _given(blueprint: Blueprint, case: Case) -> object:
    """All that an agent meets in its workspace, which is as much a part of the question as the prompt is."""
    if (task := case.workspace) is None:
        return None
    limits = (
        blueprint.max_turns,
        blueprint.max_tokens,
        blueprint.timeout_seconds,
        blueprint.trial_seconds(task),
    )
    return (
        task.setup,
        task.user,
        case.id in blueprint.keep_services,
        blueprint.network == "always" and not task.offline,
        limits,
    )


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
