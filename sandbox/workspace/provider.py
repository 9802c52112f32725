"""A worker's workspaces. Start reading here."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from aiodocker import DockerError
from msgspec.structs import replace

from runstone.sandbox.backends.docker_discovery import ENGINE_ERRORS, connect
from runstone.sandbox.harness.relay import Server, open_relay
from runstone.sandbox.images.tasks import ImageStore
from runstone.sandbox.python.profile import SandboxUnavailable
from runstone.sandbox.workspace.changes import ImageListings
from runstone.sandbox.workspace.engine import CALL_SECONDS, EXPIRY_LABEL, Engine, or_lost
from runstone.sandbox.workspace.lifetime import see_through
from runstone.sandbox.workspace.results import Changes, Grading, WorkspaceUnavailable
from runstone.sandbox.workspace.settings import WorkspaceSettings
from runstone.sandbox.workspace.task import TaskFile, TaskImages, TaskSetting
from runstone.sandbox.workspace.workspace import Workspace

_SWEEP_SECONDS = 30
_ANSWER_SECONDS = 20


class Workspaces:
    """`cpus` and `memory_mb` are the engine's own. The caller decides how many are open at once."""

    def __init__(self, engine: Engine, description: str) -> None:
        self._engine, self._listings = engine, ImageListings()
        self.description, self.cpus, self.memory_mb = description, engine.cpus, engine.memory_mb
        self.engine_id, self.images = engine.id, ImageStore(engine)
        self.settings = engine.settings
        self._open: set[Workspace] = set()

    async def healthy(self) -> bool:
        """Whether the engine answers."""
        with suppress(*ENGINE_ERRORS):
            async with asyncio.timeout(_ANSWER_SECONDS), self._engine.request("GET", "_ping"):
                return True
        return False

    async def provide(self, assignment: TaskSetting) -> TaskImages:
        """Finds, pulls or builds a task's images. Raises BadImage."""
        agent, own = await self.images.provide(assignment.task.setup), assignment.tests.setup
        verifier = await self.images.provide(own) if own else agent
        return TaskImages(agent, None if verifier == agent else verifier)

    @asynccontextmanager
    async def open(
        self, assignment: TaskSetting, images: TaskImages, extra: Sequence[TaskFile] = ()
    ) -> AsyncIterator[Workspace]:
        """`extra` files go in with the task's own. Raises BadImage, WorkspaceLost or WorkspaceUnavailable."""
        if assignment.network != "none":
            await self._require_network()
        self._open.add(workspace := Workspace(self._engine, self.images, assignment, images))
        try:
            await workspace.start(self._listings, extra)
            yield workspace
        finally:
            try:
                await workspace.close()
            finally:
                self._open.remove(workspace)

    @asynccontextmanager
    async def relay(
        self, python_image: str | None, workspace: Workspace, server: Server
    ) -> AsyncIterator[int]:
        """Yields a port of the workspace's loopback that leads to the server. The image is the sandbox's."""
        image = await self.images.python(python_image)
        async with open_relay(self._engine, image, workspace.container_name, server) as port:
            yield port

    async def regrade(self, assignment: TaskSetting, images: TaskImages, changes: Changes) -> Grading:
        """Grades kept changes in a new container, without the agent's processes. Raises CannotRegrade."""
        async with self.open(assignment, images) as workspace:
            await workspace.apply(changes)
            return replace(await workspace.grade(diffs=False), changes=changes)

    async def _require_network(self) -> None:
        settings = self._engine.settings
        if not settings.network:
            raise WorkspaceUnavailable(
                "The challenge asks for a network. An operator can set network = true under [workspace]."
            )
        async with or_lost():
            try:
                await self._engine.client.networks.get(settings.docker_network)
            except DockerError as error:
                if error.status != 404:
                    raise
                raise WorkspaceUnavailable(
                    f"The Docker engine has no network named {settings.docker_network}. "
                    "An operator can create it, or set `docker_network` under [workspace]."
                ) from None

    async def sweep(self, suspects: set[str]) -> set[str]:
        """Removes what cannot remove itself: a container that was never started, or has outlived any trial.

        One that is not running may be about to start, so it must be among the last sweep's `suspects`.
        """
        labels = [EXPIRY_LABEL, *(f"{name}={value}" for name, value in self._engine.labels.items())]
        async with asyncio.timeout(CALL_SECONDS):
            found = await self._engine.client.containers.list(all=True, filters={"label": labels})
        idle = {each.id for each in found if each["State"] != "running"}
        expired = {each.id for each in found if int(each["Labels"][EXPIRY_LABEL]) < time.time()}
        for name in (idle & suspects) | expired:
            await self._engine.remove(name)
        return idle

    async def _keep_sweeping(self) -> None:
        suspects: set[str] = set()
        while True:
            with suppress(*ENGINE_ERRORS):
                suspects = await self.sweep(suspects)
            await asyncio.sleep(_SWEEP_SECONDS / 3 if suspects else _SWEEP_SECONDS)


@asynccontextmanager
async def open_workspaces(settings: WorkspaceSettings, *, installation: str) -> AsyncIterator[Workspaces]:
    """Raises WorkspaceUnavailable. It starts no container, so no task's image can make it fail."""
    if not settings.enabled:
        raise WorkspaceUnavailable("Workspaces are switched off. Set enabled = true under [workspace].")
    try:
        client, address = await connect()
    except SandboxUnavailable as problem:
        raise WorkspaceUnavailable(f"Workspaces need Docker. {problem}") from problem
    async with client:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                info = await client.system.info()
        except ENGINE_ERRORS as error:
            raise WorkspaceUnavailable(f"The Docker engine at {address} failed: {error}.") from error
        if not info.get("MemoryLimit"):
            raise WorkspaceUnavailable(
                f"The Docker engine at {address} cannot cap memory. Enable its memory cgroup."
            )
        description = f"Docker {info['ServerVersion']} at {address}"
        workspaces = Workspaces(Engine(client, info, settings, installation), description)
        sweeping = asyncio.create_task(workspaces._keep_sweeping())
        try:
            yield workspaces
        finally:
            sweeping.cancel()
            # A trial that is still ending needs the client to remove its containers.
            closing = (workspace.close() for workspace in workspaces._open)
            await see_through(asyncio.gather(sweeping, *closing, return_exceptions=True))
