"""Running a recorded trial again on the auditor's machine: its commands and then its tests, with no model."""

import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.events.trial import CallResult
from runstone.engine.domain.verdict import Reward
from runstone.engine.errors import Unavailable
from runstone.sandbox.images.dockerfile import image_name_fault
from runstone.sandbox.images.shell import SHELL_IMAGE
from runstone.sandbox.workspace.provider import Workspaces, open_workspaces
from runstone.sandbox.workspace.results import (
    BadImage,
    CannotRegrade,
    Changes,
    WorkspaceLost,
    WorkspaceUnavailable,
)
from runstone.sandbox.workspace.settings import WorkspaceSettings
from runstone.sandbox.workspace.task import Setup, TaskImages, TaskTests

_REMEDY = "If you trust whoever wrote its tasks, give --trust-tasks."


class TrialRerun(NamedTuple):
    """`reward` is None where the tests are withheld. `differed` counts commands with another result."""

    reward: Reward | None
    differed: int = 0


class TrialReruns(contextlib.AsyncExitStack):
    """An export is someone else's file. Unless `trusted`, it pulls and builds nothing, and has no network.

    Whatever it asks for, the auditor's own settings cap a container's resources.
    """

    def __init__(self, settings: WorkspaceSettings, installation: str, *, trusted: bool) -> None:
        super().__init__()
        self._settings, self._installation, self._trusted = settings, installation, trusted
        self._workspaces: Workspaces | None = None
        self.differences: list[str] = []

    async def run(
        self, blueprint: Blueprint, case: Case, recorded: TaskImages, work: Sequence[CallResult] | Changes
    ) -> TrialRerun:
        """`work` is the commands, or the files where those were what was graded."""
        try:
            return await self._run(blueprint, case, recorded, work)
        except (WorkspaceUnavailable, WorkspaceLost, BadImage, CannotRegrade) as problem:
            message = f"The trial of {case.id[:200]!r} cannot be run again on this machine. {problem}"
            raise Unavailable(message, code="SANDBOX_RUNTIME_UNAVAILABLE") from None

    async def _run(
        self, blueprint: Blueprint, case: Case, recorded: TaskImages, work: Sequence[CallResult] | Changes
    ) -> TrialRerun:
        task = blueprint.assignment(case if case.tests else replace(case, tests=TaskTests()))
        if task.network != "none" and not self._trusted:
            raise WorkspaceUnavailable(f"It asks for a network. {_REMEDY}")
        if self._workspaces is None:
            self._workspaces = await self.enter_async_context(
                open_workspaces(self._settings, installation=self._installation)
            )
        workspaces, own_setup = self._workspaces, task.tests.setup
        # Beside a harness's image, the verifier's is the task's own.
        own_setup = own_setup or (task.task.setup if recorded.verifier else None)
        images = TaskImages(
            await self._image(workspaces, recorded.agent, task.task.setup),
            await self._image(workspaces, recorded.verifier or recorded.agent, own_setup)
            if own_setup
            else None,
        )
        differed = 0
        if isinstance(work, Changes):
            grading = await workspaces.regrade(task, images, work) if case.tests else None
        else:
            async with workspaces.open(task, images) as workspace:
                for each in work:
                    seconds = min(each.timeout_seconds, task.command_seconds)
                    differed += (await workspace.run(each.command or "", seconds)).text != each.result
                grading = await workspace.grade(diffs=False) if case.tests else None
        return TrialRerun(Reward(grading.reward, grading.problem) if grading else None, differed)

    async def _image(self, workspaces: Workspaces, recorded: str, setup: Setup) -> str:
        if re.fullmatch("sha256:[0-9a-f]{64}", recorded) and await workspaces.images.has(recorded):
            return recorded
        name = setup.image or ""
        is_here = not image_name_fault(name) and (name == SHELL_IMAGE or await workspaces.images.has(name))
        if not (is_here or self._trusted):
            raise BadImage(
                f"Its image is not in this Docker engine, and would have to be pulled or built. {_REMEDY}"
            )
        found = await workspaces.images.provide(setup)
        difference = f"the image {recorded[:80]} is {found} here"
        if found != recorded and difference not in self.differences:
            self.differences.append(difference)
        return found
