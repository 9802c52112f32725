"""From a started container to one that is ready for an agent or for tests."""

import asyncio
import posixpath
import time
from shlex import join, quote
from typing import NamedTuple

from runstone.sandbox.images.tasks import ImageFacts
from runstone.sandbox.workspace.archives import folder, placed_in
from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import BadImage
from runstone.sandbox.workspace.shell import NoShell, Shell, is_root
from runstone.sandbox.workspace.task import ARTIFACTS_FOLDER, REWARD_FOLDER, Healthcheck, TaskFile

LOG_FOLDERS = tuple(folder(path, 0o777) for path in ("/logs", "/logs/agent", ARTIFACTS_FOLDER, REWARD_FOLDER))

_ENTRYPOINT_SECONDS = 30


class Place(NamedTuple):
    """A container, and what its task and its image say between them."""

    container: WorkspaceContainer
    facts: ImageFacts

    @property
    def workdir(self) -> str:
        return posixpath.normpath(self.container.setup.workdir or self.facts.workdir)

    def user(self, named: str | None) -> str:
        return named or self.facts.user

    async def shell(self, user: str | None, *, crowded: bool = False) -> Shell:
        try:
            return await Shell.start(self.container, self.user(user), crowded=crowded)
        except NoShell as error:
            raise BadImage(f"No shell starts in the image as {self.user(user) or 'root'}. {error}") from None

    async def first_files(self, user: str | None) -> list[TaskFile]:
        """The folders that every task expects, and the task's own files, which belong to `user`."""
        setup, uid, gid = self.container.setup, 0, 0
        if not is_root(self.user(user)):
            shell = await self.shell(user)
            uid, gid = shell.uid, shell.gid
            await shell.close()
        files = placed_in(self.workdir, setup.files if setup.image else (), uid, gid)
        if not await self.container.ask(f"[ -d {quote(self.workdir)} ] && echo yes"):
            files.insert(0, TaskFile(self.workdir, mode=0o755, kind="folder", uid=uid, gid=gid))
        return [*LOG_FOLDERS, *files]

    async def start_services(self) -> None:
        """The image's entrypoint gets a command that only waits, and we wait until it runs that command."""
        if self.facts.entrypoint:
            shell = await self.shell(None, crowded=True)
            await shell.enter(self.facts.workdir)
            waiting = [self.container.shell_program, "-c", "echo >&3; exec sleep 2147483647 3>&-"]
            starting = f"{join([*self.facts.entrypoint, *waiting])} 3>&1 >/dev/null 2>&1"
            await shell.run(f"{{ {starting} & }} | read -r _", len, _ENTRYPOINT_SECONDS)
            await shell.close()
        if check := self.container.setup.healthcheck:
            await self._wait_until_healthy(check)

    async def _wait_until_healthy(self, check: Healthcheck) -> None:
        grace_ends, failures = time.monotonic() + check.start_period_seconds, 0
        while True:
            shell, said = await self.shell(None, crowded=True), Excerpt(1000)
            await shell.enter(self.workdir)
            ending = await shell.run(check.command, said.add, check.timeout_seconds)
            await shell.close()
            if ending.exit_code == 0:
                return
            in_grace = time.monotonic() < grace_ends
            if (failures := failures + (not in_grace)) >= max(check.retries, 1):
                raise BadImage(f"The task's healthcheck failed {failures} times. {said.text()}".strip())
            await asyncio.sleep(check.start_interval_seconds if in_grace else check.interval_seconds)
