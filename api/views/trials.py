"""A trial: how it stands, its transcript, and its grading."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from runstone.api.views.common import Problem
from runstone.engine.domain.events import WorkEnding
from runstone.engine.domain.generation import Message, Usage
from runstone.sandbox.workspace.results import NoReward
from runstone.sandbox.workspace.task import TaskImages

# A harness's trial has `ended` where its task has no tests: the challenge's own judge reads what it left.
TrialStatus = Literal["queued", "running", "grading", "paused", "graded", "ended"]


class HarnessWork(Struct, frozen=True):
    """`output` and `difference` are for the owners of the harness and the challenge, and for operators.

    After a restore, `diverged_at` is the first recorded turn that the harness did not ask for again.
    """

    exit_code: int | None
    output: str | None
    diverged_at: int | None
    difference: str | None


class Trial(Struct, frozen=True, kw_only=True):
    """`usage` is summed over its turns, and `events` grows whenever anything happens to it.

    Where it `regrades` another trial, its turns, restores, ending and usage are that one's.
    """

    id: str
    step: int
    case_id: str | None
    status: TrialStatus
    turns: int
    restores: int
    ending: WorkEnding | None
    paused_by: Problem | None
    reward: float | None
    usage: Usage
    worked_ms: int
    images: TaskImages | None
    regrades: str | None
    events: int
    harness: HarnessWork | None = None


class ToolUse(Struct, frozen=True):
    """`result` is what the model was told, and null until then. A call that was not run has no `command`."""

    id: str
    name: str
    arguments: str
    command: str | None = None
    result: str | None = None
    exit_code: int | None = None
    duration_ms: int | None = None


class Restore(Struct, frozen=True):
    """A new container ran this many `commands` again, and some `differed` in their result."""

    time: datetime
    commands: int
    differed: int
    by_a_harness: bool = False


class TranscriptTurn(Struct, frozen=True, kw_only=True):
    """One reply, and what came of its calls. `turn` counts from 1, and `text` is null if it was erased.

    `sent` are the messages that went before it and are in no earlier turn: for the first, the task.
    `restores` came after the reply, and before the next.
    """

    turn: int
    time: datetime
    sent: tuple[Message, ...]
    text: str | None
    reasoning: str | None
    calls: list[ToolUse]
    restores: list[Restore]
    usage: Usage


class ChangedFile(Struct, frozen=True):
    """`before` and `after` are null where there was no file, or it is no text or was too large to keep."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    type: Literal["file", "folder", "link"] | None
    size: int
    before: str | None
    after: str | None


class TestRun(Struct, frozen=True):
    """`rewards` are all the values that the tests gave, and `message` says why there is none to score."""

    output: str
    exit_code: int | None
    rewards: dict[str, float]
    message: str


class TrialGrading(Struct, frozen=True, kw_only=True):
    """`tests` quotes them, so it is for the challenge's owner and operators alone, even in a public task.

    `files` is null if they were erased, and leaves out `unlisted_files`.
    """

    reward: float | None
    problem: NoReward | None
    duration_ms: int
    files: list[ChangedFile] | None
    unlisted_files: int
    can_be_regraded: bool
    tests: TestRun | None
