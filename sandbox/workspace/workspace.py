"""The life of a workspace: it is set up, runs the agent's commands, and is graded."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from runstone.sandbox.images.tasks import ImageStore
from runstone.sandbox.workspace.archives import TooMuch
from runstone.sandbox.workspace.artifacts import artifacts_of, collect
from runstone.sandbox.workspace.changes import Baseline, ImageListings
from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.engine import Engine
from runstone.sandbox.workspace.files import Files
from runstone.sandbox.workspace.lifetime import see_through
from runstone.sandbox.workspace.results import BadImage, CannotRegrade, Changes, CommandResult, Grading
from runstone.sandbox.workspace.setting_up import Place
from runstone.sandbox.workspace.storage import volume_growth, watch_storage
from runstone.sandbox.workspace.task import Setup, TaskFile, TaskImages, TaskSetting, WorkspaceTask
from runstone.sandbox.workspace.terminal import Terminal
from runstone.sandbox.workspace.verifying import files_for, run_tests, set_up_verifier

_TRIES_TO_STOP = 5


class Workspace:
    """One caller at a time. Any method may raise WorkspaceLost."""

    def __init__(
        self, engine: Engine, store: ImageStore, assignment: TaskSetting, images: TaskImages
    ) -> None:
        self._engine, self._store, self._assignment, self._images = engine, store, assignment, images
        self._task, self._tests = assignment.task, assignment.tests
        self._agent_online = assignment.network == "always" and not self._task.offline
        self._tests_online = assignment.network != "none" and not self._tests.offline
        self._containers: list[WorkspaceContainer] = []
        self._keeps_services = assignment.keep_services and not self._task.separate
        self._changes: Changes | None = None

    @property
    def container_name(self) -> str:
        return self._place.container.name

    @property
    def workdir(self) -> str:
        return self._place.workdir

    async def start(self, listings: ImageListings, extra: Sequence[TaskFile]) -> None:
        task = self._task
        online_later = self._tests_online and not task.separate
        self._place = place = await self._new_place(
            self._images.agent, task.setup, online=self._agent_online, online_later=online_later
        )
        files = Files(place.container)
        self._baseline = Baseline(place.container, await listings.of(self._images.agent, files))
        await files.write(placed := [*await place.first_files(task.user), *extra])
        await place.start_services()
        await self._baseline.take(files, placed, place.facts.volumes)
        await files.close()
        shell = await place.shell(task.user)
        if not await shell.enter(place.workdir):
            raise BadImage(f"The agent's user cannot enter the workdir, {place.workdir}.")
        self._terminal = Terminal(place.container, shell, place.user(task.user), place.workdir)

    async def run(self, command: str, seconds: float | None = None) -> CommandResult:
        """`seconds` replaces the challenge's limit for one command."""
        assert self._changes is None
        return await self._terminal.run(
            command, self._assignment.command_seconds if seconds is None else seconds
        )

    async def interrupt(self) -> None:
        """Ends every process, and so the command that is running. It may be called beside `run`."""
        await self._place.container.stop_processes()

    async def read(self, path: str, limit: int) -> bytes | None:
        """Ends the agent's work. None where that is no file, or a larger one."""
        await self.interrupt()
        files, found = Files(self._place.container, crowded=True), []
        with suppress(TooMuch):
            found = await files.read([path], limit)
        await files.close()
        return next((file.content for file in found if file.kind == "file"), None)

    async def apply(self, changes: Changes) -> None:
        """Makes another agent's changes, or raises CannotRegrade. The task may have changed since."""
        if not changes.hold_all_within(self._graded_paths()):
            raise CannotRegrade("The agent's files were too large to keep.")
        files = Files(self._place.container, crowded=True)
        deleted = await files.delete([change.path for change in changes.files if change.kind == "deleted"])
        await files.close()
        if not deleted:
            raise CannotRegrade("The agent deleted files, and the image has no rm to do that again.")
        await self._place.container.put(change.after for change in changes.files if change.after)

    def _graded_paths(self) -> list[str]:
        return (
            [each.path for each in artifacts_of(self._task, self.workdir)] if self._task.separate else ["/"]
        )

    async def finish(self, *, diffs: bool = True) -> Changes:
        """Ends the agent's work. Without `diffs`, the image's own version of a changed file is not read."""
        if self._changes is None:
            container, shell = self._place.container, self._terminal.shell
            if not self._keeps_services:
                if shell:
                    await shell.close()
                await container.stop_processes()
            self._files = Files(container, crowded=self._keeps_services)
            self._changes = await self._baseline.changes(
                self._files, self.workdir, self._graded_paths(), self._originals if diffs else None
            )
        return self._changes

    async def grade(self, *, diffs: bool = True) -> Grading:
        """Finishes, and runs the tests as the task says. Nothing but `close` may follow."""
        changes, shell = await self.finish(diffs=diffs), self._terminal.shell
        if self._task.separate:
            return replace(await self.grade_separately(self._task), changes=changes)
        await self._files.close()
        draining = asyncio.create_task(shell.discard_output()) if shell and self._keeps_services else None
        try:
            return replace(await self._grade_in_place(), changes=changes)
        finally:
            if draining:
                draining.cancel()

    async def _grade_in_place(self) -> Grading:
        container, keeps_services = self._place.container, self._keeps_services
        if not keeps_services and not await self._is_left_alone():
            return Grading(None, "tests_not_run", "The agent's processes could not be stopped.")
        if keeps_services:
            # A folder cannot be emptied while a process writes into it.
            await container.ask("kill -STOP -1")
        await container.put(files_for(self._tests))
        if keeps_services:
            await container.ask("kill -CONT -1")
        if self._tests_online != self._agent_online:
            await container.switch_network(online=self._tests_online)
        return await run_tests(self._place, self._tests, crowded=keeps_services)

    async def _is_left_alone(self) -> bool:
        """Reading the changes ran the image's own tools, which the agent may have replaced."""
        for attempt in range(_TRIES_TO_STOP):
            await asyncio.sleep(0.1 * attempt**2)
            await self._place.container.stop_processes()
            if not await self._place.container.has_processes():
                return True
        return False

    async def grade_separately(self, task: WorkspaceTask) -> Grading:
        """On the artifacts of `task`, after `finish`. One that is graded in place can still be so graded."""
        tests, limit = self._tests, self._engine.settings.max_artifacts_mb
        artifacts = artifacts_of(task, self.workdir)
        try:
            carried = await collect(self._files, artifacts, limit * 2**20)
        except TooMuch:
            return Grading(
                None, "artifacts_too_large", f"The files for the verifier are over {limit:,} MB, or too many."
            )
        if self._task.separate:
            self._place.container.begin_removal()
        image = self._images.verifier or self._images.agent
        verifier = await self._new_place(image, tests.setup or task.setup, online=self._tests_online)
        # What the agent deleted must not come back, where we chose to grade on a copy of its workspace.
        missing = {each.path for each in artifacts} - {file.path for file in carried}
        gone = sorted(missing) if task.artifacts_chosen else []
        await set_up_verifier(
            verifier, None if tests.setup else task.user, gone, [*carried, *files_for(tests)]
        )
        return await run_tests(verifier, tests, crowded=False)

    async def _originals(self, paths: Sequence[str], limit: int) -> list[TaskFile]:
        container = (await self._new_place(self._images.agent, self._task.setup, online=False)).container
        try:
            return await Files(container).read(paths, limit)
        finally:
            container.begin_removal()

    async def _new_place(
        self, image: str, setup: Setup, *, online: bool, online_later: bool = False
    ) -> Place:
        facts = await self._store.facts(image)
        self._containers.append(container := WorkspaceContainer(self._engine, image, setup))
        await container.start(online=online, online_later=online_later)
        in_volumes = None
        if facts.volumes:
            gauge = WorkspaceContainer(self._engine, image, Setup(), reads_volumes_of=container.name)
            self._containers.append(gauge)
            await gauge.start(online=False)
            in_volumes = await volume_growth(gauge, facts.volumes)
        container.watch(watch_storage(container, in_volumes))
        return Place(container, facts)

    async def close(self) -> None:
        """Its containers are gone when this ends, even if it is cancelled. It may be called again."""
        await see_through(asyncio.gather(*(container.begin_removal() for container in self._containers)))
