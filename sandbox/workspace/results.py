"""What a workspace reports. `Changes` is a stored shape."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runstone.sandbox.workspace.task import TaskFile, is_graded

CommandStatus = Literal["completed", "timeout", "output_limit", "storage_limit", "shell_ended", "not_run"]
NoReward = Literal["missing", "unreadable", "timeout", "tests_not_run", "artifacts_too_large"]

# Of what an agent changed, this much is kept.
MAX_CHANGED_BYTES = 4_000_000
MAX_CHANGED_FILES = 2_000


class WorkspaceUnavailable(Exception):
    """No workspace can be opened here, or none with what was asked. The operator must mend it."""


class BadImage(Exception):
    """This task's image cannot be had, or does not start. The message may quote the task's files."""


class WorkspaceLost(Exception):
    """The container or its engine has gone. A new workspace may work."""


class CannotRegrade(Exception):
    """The changes that were kept do not give these tests what the agent left."""


class CommandResult(Struct, frozen=True):
    """`text` is for the model: the output, cut in the middle if it is long, and then what happened."""

    text: str
    status: CommandStatus
    exit_code: int | None
    output_bytes: int
    seconds: float


class Change(Struct, frozen=True, omit_defaults=True):
    """`after` is None if the path was deleted or is too large to keep. `before` is for showing a diff."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    size: int = 0
    after: TaskFile | None = None
    before: str | None = None


class Changes(Struct, frozen=True, omit_defaults=True):
    files: tuple[Change, ...] = ()
    # Changed paths that are not in `files`.
    unlisted: int = 0
    # Whether `files` hold all that the tests could see, so that they can be graded again.
    complete: bool = True
    # Where some are unlisted: the paths that the tests could see, whose changes were listed first.
    graded: tuple[str, ...] = ()

    def hold_all_within(self, graded: Sequence[str]) -> bool:
        """Whether tests that see these paths, which may be others than at first, can grade the files."""
        dropped = (each.path for each in self.files if each.kind != "deleted" and not each.after)
        needs_unlisted = self.unlisted > 0 and not all(is_graded(path, self.graded) for path in graded)
        return self.complete and not needs_unlisted and not any(is_graded(path, graded) for path in dropped)


class Grading(Struct, frozen=True):
    """Either `reward`, from 0 to 1, or else `problem`. `message` may quote what the tests wrote."""

    reward: float | None
    problem: NoReward | None = None
    message: str = ""
    # Every value that the tests gave, by its name.
    rewards: dict[str, float] = {}
    output: str = ""
    exit_code: int | None = None
    seconds: float = 0.0
    changes: Changes = Changes()
