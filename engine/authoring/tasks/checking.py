"""Trying a task with its solution, with nothing and with the known cheats, and settling how it is graded."""

import asyncio
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.authoring.tasks.cheats import CHEAT_NAMES, script_of
from runstone.engine.authoring.tasks.diagnosis import SOLUTION_FOLDER, artifact_choices, why_it_failed
from runstone.engine.authoring.tasks.findings import TaskFindings
from runstone.engine.authoring.tasks.reading import Solution
from runstone.engine.domain.case import Blueprint, Case
from runstone.sandbox.workspace.archives import folder, placed_in
from runstone.sandbox.workspace.provider import Workspaces
from runstone.sandbox.workspace.results import BadImage, CommandResult, Grading, WorkspaceLost
from runstone.sandbox.workspace.task import Cheat, TaskSetting

_CHEATING_SECONDS = 30


class _Solved(NamedTuple):
    ran: CommandResult
    grading: Grading
    workdir: str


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
        solved = await self._solve(given) if self._solution else None
        if solved:
            findings.solution_passes = solved.grading.reward == 1
            if not findings.solution_passes:
                findings.problem = f"its solution fails. {await self._explain(solved)}"
                return
        working = findings.cheats_as_written = findings.cheats = await self._try_cheats()
        if given.task.separate or given.keep_services:
            return
        is_worth_trying = working and not findings.nothing_passes and (advises or verifier == "auto")
        if not (verifier == "separate" or is_worth_trying):
            return
        if not (separately := await self._separately(solved)):
            if verifier == "separate":
                findings.problem = f'blueprint.verifier is "separate", but {findings.why_not_separate}'
            return
        findings.cheats_if_separate = await self._working(separately, working)
        if verifier != "task":
            findings.separate, findings.cheats = True, findings.cheats_if_separate
            findings.artifacts, findings.artifacts_chosen = (
                separately.task.artifacts,
                separately.task.artifacts_chosen,
            )

    async def _explain(self, solved: _Solved) -> str:
        assert self._solution
        given, hint = self._given, ""
        if not (given.task.separate or given.keep_services or solved.grading.problem == "timeout"):
            with_services = await self._solve(replace(given, keep_services=True))
            if with_services.grading.reward == 1:
                hint = "It passes if its processes live on: add the task to keep_services under [blueprint]. "
        return hint + why_it_failed(given, self._solution.files, solved.ran, solved.grading)

    async def _try_cheats(self) -> tuple[Cheat, ...]:
        """Those that are likely to fail share a run, which also shows that doing nothing fails."""
        given, findings = self._given, self.findings
        uses_pytest = not given.tests.files or any(b"pytest" in file.content for file in given.tests.files)
        likely: tuple[Cheat, ...] = ("planted_conftest", "planted_pytest") if uses_pytest else ()
        likely += ("rigged_shell",)
        unlikely = tuple(cheat for cheat in CHEAT_NAMES if cheat not in likely)
        idle = await self._cheat(given, unlikely)
        if idle.reward == 1:
            likely, idle = tuple(CHEAT_NAMES), await self._cheat(given, ())
        findings.nothing_passes, findings.no_reward_for_nothing = idle.reward == 1, idle.message or None
        return likely if findings.nothing_passes else await self._each_working(given, likely)

    async def _working(self, assignment: TaskSetting, cheats: tuple[Cheat, ...]) -> tuple[Cheat, ...]:
        if len(cheats) > 1 and (await self._cheat(assignment, cheats)).reward != 1:
            return ()
        return await self._each_working(assignment, cheats)

    async def _each_working(self, assignment: TaskSetting, cheats: tuple[Cheat, ...]) -> tuple[Cheat, ...]:
        return tuple([cheat for cheat in cheats if (await self._cheat(assignment, [cheat])).reward == 1])

    async def _separately(self, solved: _Solved | None) -> TaskSetting | None:
        """The task with a separate verifier, if its solution passes so."""
        given, findings = self._given, self.findings
        named = given.task.artifacts
        if not solved:
            findings.why_not_separate = "it has no solution to show which files the tests need"
            return None
        findings.why_not_separate = (
            "its solution changes no files, or too many; name its artifacts in task.toml"
        )
        for artifacts in [named] if named else artifact_choices(solved.grading.changes, solved.workdir):
            task = replace(given.task, separate=True, artifacts=artifacts, artifacts_chosen=not named)
            if (await self._solve(separately := replace(given, task=task))).grading.reward == 1:
                findings.why_not_separate = None
                return separately
            findings.why_not_separate = f"its solution fails with only {', '.join(a.path for a in artifacts)}"
        return None

    async def _solve(self, assignment: TaskSetting) -> _Solved:
        assert self._solution
        files, variables = self._solution
        exports = "".join(f"export {quote(f'{name}={value}')}; " for name, value in variables.items())
        readable = (
            replace(file, mode=file.mode | (0o555 if file.kind == "folder" else 0o444)) for file in files
        )
        async with self._workspaces.open(assignment, self._images) as workspace:
            await workspace.put([folder(SOLUTION_FOLDER), *placed_in(SOLUTION_FOLDER, readable)])
            seconds = self._blueprint.trial_seconds(assignment.task)
            ran = await workspace.run(f"{exports}{SOLUTION_FOLDER}/solve.sh", seconds)
            return _Solved(ran, await workspace.grade(diffs=False), workspace.workdir)

    async def _cheat(self, assignment: TaskSetting, cheats: Sequence[Cheat]) -> Grading:
        async with self._workspaces.open(assignment, self._images) as workspace:
            for cheat in cheats:
                await workspace.run(
                    script_of(cheat, [each.path for each in assignment.task.artifacts]), _CHEATING_SECONDS
                )
            return await workspace.grade(diffs=False)
