"""Trying a task with its solution, with nothing and with the known cheats, and settling how it is graded."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from shlex import quote
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.authoring.tasks.cheats import CHEAT_NAMES, script_of
from runstone.engine.authoring.tasks.diagnosis import SOLUTION_FOLDER, artifact_choices, why_it_failed
from runstone.engine.authoring.tasks.findings import TaskFindings
from runstone.engine.authoring.tasks.reading import Solution
from runstone.engine.domain.case import Blueprint, Case
from runstone.sandbox.workspace.archives import folder, placed_in
from runstone.sandbox.workspace.artifacts import artifacts_of
from runstone.sandbox.workspace.provider import Workspaces
from runstone.sandbox.workspace.results import BadImage, Changes, CommandResult, Grading, WorkspaceLost
from runstone.sandbox.workspace.task import Cheat, TaskSetting, is_within
from runstone.sandbox.workspace.workspace import Workspace

_CHEATING_SECONDS = 30
_KEEP_SERVICES = "It passes if its processes live on: add the task to keep_services under [blueprint]. "


class _Cheated(NamedTuple):
    """`idle` is the grading of no work. `changes` are what the cheats did to the files."""

    working: tuple[Cheat, ...]
    idle: Grading
    changes: Changes


async def check_tasks(
    workspaces: Workspaces,
    blueprint: Blueprint,
    tasks: Sequence[tuple[Case, Solution | None]],
    *,
    advises: bool,
) -> list[TaskFindings]:
    """With `advises`, a separate verifier is tried even where the challenge does not allow one."""
    setups = (blueprint.assignment(case).task.setup for case, _ in tasks)
    largest = max(workspaces.settings.resources(setup).memory_mb for setup in setups)
    slots = asyncio.Semaphore(max(1, min(2 * workspaces.cpus, workspaces.memory_mb // largest)))

    async def checked(case: Case, solution: Solution | None) -> TaskFindings:
        check = _Check(workspaces, blueprint, case, solution)
        async with slots:
            try:
                await check.run(advises=advises)
            except (BadImage, WorkspaceLost) as error:
                check.findings.problem = f"it could not be tried. {error}".replace("\n", "\n    ")
        return check.findings

    checks = [asyncio.create_task(checked(*task)) for task in tasks]
    try:
        return await asyncio.gather(*checks)
    finally:
        for check in checks:
            check.cancel()
        await asyncio.wait(checks)


class _Check:
    def __init__(
        self, workspaces: Workspaces, blueprint: Blueprint, case: Case, solution: Solution | None
    ) -> None:
        self._workspaces, self._blueprint, self._solution = workspaces, blueprint, solution
        self._given = given = blueprint.assignment(case)
        self.findings = TaskFindings(
            case.id, given.task.separate, given.task.artifacts, keeps_services=given.keep_services
        )

    async def run(self, *, advises: bool) -> None:
        given, findings, verifier = self._given, self.findings, self._blueprint.verifier
        self._images = await self._workspaces.provide(given)
        cheated = await self._try_cheats(given, tuple(CHEAT_NAMES))
        nothing_passes, separately = cheated.idle.reward == 1, None
        is_worth_trying = bool(cheated.working) and not nothing_passes and (advises or verifier == "auto")
        may_separate = not (given.task.separate or given.keep_services)
        tries_separate = may_separate and (verifier == "separate" or is_worth_trying)
        if self._solution:
            async with self._solved(given) as (workspace, ran):
                workdir = workspace.workdir
                separately = await self._separately(workspace) if tries_separate else None
                grading = None if separately and verifier != "task" else await workspace.grade(diffs=False)
            findings.solution_passes = grading is None or grading.reward == 1
            if grading and not findings.solution_passes:
                findings.problem = f"its solution fails. {await self._explain(ran, grading)}"
                return
        elif tries_separate:
            findings.why_not_separate = "it has no solution to show which files the tests need"
        findings.nothing_passes, findings.no_reward_for_nothing = nothing_passes, cheated.idle.message or None
        findings.cheats_as_written = findings.cheats = cheated.working
        if separately:
            await self._settle(separately, cheated, workdir)
        elif may_separate and verifier == "separate":
            findings.problem = f'blueprint.verifier is "separate", but {findings.why_not_separate}'

    async def _settle(self, separately: TaskSetting, in_place: _Cheated, workdir: str) -> None:
        """A cheat that changed none of the artifacts has no way to the verifier, and is not tried again."""
        findings, task, changes = self.findings, separately.task, in_place.changes
        paths = [each.path for each in artifacts_of(task, workdir)]
        reaches = any(is_within(change.path, path) for change in changes.files for path in paths)
        findings.cheats_if_separate = ()
        if in_place.working and (reaches or not changes.complete or in_place.idle.reward == 1):
            findings.cheats_if_separate = (await self._try_cheats(separately, in_place.working)).working
        if self._blueprint.verifier != "task":
            findings.separate, findings.cheats = True, findings.cheats_if_separate
            findings.artifacts, findings.artifacts_chosen = task.artifacts, task.artifacts_chosen

    async def _explain(self, ran: CommandResult, grading: Grading) -> str:
        assert self._solution
        given, hint = self._given, ""
        if not (given.task.separate or given.keep_services or grading.problem == "timeout"):
            async with self._solved(replace(given, keep_services=True)) as (workspace, _):
                if (await workspace.grade(diffs=False)).reward == 1:
                    hint = _KEEP_SERVICES
        return hint + why_it_failed(given, self._solution.files, ran, grading)

    async def _try_cheats(self, assignment: TaskSetting, cheats: tuple[Cheat, ...]) -> _Cheated:
        """All share a run. Those that signed its reward work, and the rest are tried again without them."""
        left, grading = cheats, await self._cheat(assignment, cheats)
        changes = grading.changes
        while grading.reward == 1 and any(cheat in grading.rewards for cheat in left):
            left = tuple(cheat for cheat in left if cheat not in grading.rewards)
            grading = await self._cheat(assignment, left)
        tests = assignment.tests.files
        may_end_the_tests = any(cheat in left for cheat in ("planted_conftest", "planted_pytest")) and (
            not tests or any(b"pytest" in file.content for file in tests)
        )
        is_idle = not left or not (grading.reward == 1 or may_end_the_tests)
        idle = grading if is_idle else await self._cheat(assignment, ())
        if idle.reward == 1:
            left = ()
        elif grading.reward == 1:
            # The tests wrote the reward themselves, for a cheat that ended them with success.
            left = tuple([cheat for cheat in left if (await self._cheat(assignment, [cheat])).reward != 1])
        return _Cheated(tuple(cheat for cheat in cheats if cheat not in left), idle, changes)

    async def _separately(self, solved: Workspace) -> TaskSetting | None:
        """The task with a separate verifier, if its solution passes so."""
        given, findings, changes = self._given, self.findings, await solved.finish(diffs=False)
        named = given.task.artifacts
        findings.why_not_separate = (
            "its solution changes no files, or too many; name its artifacts in task.toml"
        )
        for artifacts in [named] if named else artifact_choices(changes, solved.workdir):
            task = replace(given.task, separate=True, artifacts=artifacts, artifacts_chosen=not named)
            if (await solved.grade_separately(task)).reward == 1:
                findings.why_not_separate = None
                return replace(given, task=task)
            findings.why_not_separate = f"its solution fails with only {', '.join(a.path for a in artifacts)}"
        return None

    @asynccontextmanager
    async def _solved(self, assignment: TaskSetting) -> AsyncIterator[tuple[Workspace, CommandResult]]:
        assert self._solution
        files, variables = self._solution
        exports = "".join(f"export {quote(f'{name}={value}')}; " for name, value in variables.items())
        readable = (
            replace(file, mode=file.mode | (0o555 if file.kind == "folder" else 0o444)) for file in files
        )
        solution = [folder(SOLUTION_FOLDER), *placed_in(SOLUTION_FOLDER, readable)]
        async with self._workspaces.open(assignment, self._images, solution) as workspace:
            seconds = self._blueprint.trial_seconds(assignment.task)
            yield workspace, await workspace.run(f"{exports}{SOLUTION_FOLDER}/solve.sh", seconds)

    async def _cheat(self, assignment: TaskSetting, cheats: Sequence[Cheat]) -> Grading:
        async with self._workspaces.open(assignment, self._images) as workspace:
            for cheat in cheats:
                await workspace.run(
                    script_of(cheat, [each.path for each in assignment.task.artifacts]), _CHEATING_SECONDS
                )
            return await workspace.grade(diffs=False)
