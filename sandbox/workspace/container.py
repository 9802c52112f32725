"""A task's container. Its first process is the keeper: a root shell that obeys the worker alone.

The keeper runs only builtins, so it needs nothing else in the image, and always returns to reading the
worker's connection. When that closes, as it does if the worker dies, the keeper ends and the engine removes
the container.
"""

import asyncio
import io
import secrets
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

import msgspec
from aiodocker import DockerError

from runstone.sandbox.workspace.archives import packed
from runstone.sandbox.workspace.channel import Marker
from runstone.sandbox.workspace.engine import EXPIRY_LABEL, Engine, or_lost
from runstone.sandbox.workspace.lifetime import OwnedContainer
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import BadImage, WorkspaceLost
from runstone.sandbox.workspace.task import Setup, TaskFile

HOSTNAME = "workspace"

_ENTRYPOINTS = (["sh", "-c", "command -v bash >/dev/null && exec bash -s; exec sh -s"], ["bash", "-s"])
# The keeper answers on the container's stderr, and keeps its stdout, as 8, for the shells that it starts.
# Without job control, those would ignore SIGINT and pass that on.
_GREETING = """exec 8>&1 1>&2 2>/dev/null
trap : INT
if [ -n "$BASH" ]; then set -m; fi
if [ ! -s /etc/hosts ]; then printf '127.0.0.1 localhost workspace\\n::1 localhost\\n' >/etc/hosts; fi
"""
_ANSWER_SECONDS = 60
_ANSWER_BYTES = 4_000_000
_SPARE_SECONDS = 3600
_EVENT_SECONDS = 5


class WorkspaceContainer(OwnedContainer):
    def __init__(self, engine: Engine, image: str, setup: Setup, *, reads_volumes_of: str = "") -> None:
        super().__init__(engine, f"runstone-workspace-{secrets.token_hex(8)}")
        self.image, self.setup, self._reads_volumes_of = image, setup, reads_volumes_of
        self.resources = engine.settings.resources(setup)
        self.shell_program = ""
        self.times_over_storage = 0
        self._asking = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None

    async def start(self, *, online: bool, online_later: bool = False) -> None:
        async with or_lost():
            for entrypoint in _ENTRYPOINTS:
                if await self._started(self._config(entrypoint, online=online, online_later=online_later)):
                    break
            else:
                raise BadImage("The image has no shell. It needs bash or sh on its PATH.")
        await self._keeper.send(_GREETING)
        try:
            self.shell_program = (await self.ask('echo "${BASH:-$(command -v sh)}"')).strip()
        except WorkspaceLost:
            async with or_lost():
                await self.engine.client.version()
            raise BadImage("The image's shell ended at once. Is the image made for this processor?") from None

    def watch(self, watching: Coroutine[Any, Any, None]) -> None:
        """Runs that until the container is removed."""
        self._watching = asyncio.create_task(watching)
        if self._removing:
            self._watching.cancel()

    async def _started(self, config: dict[str, Any]) -> bool:
        try:
            self._keeper = await self.launch(config, stdin="1", stderr="1")
        except DockerError as error:
            if "executable file not found" not in error.message:
                raise
            await self.engine.remove(self.name)
            return False
        return True

    def _config(self, entrypoint: list[str], *, online: bool, online_later: bool) -> dict[str, Any]:
        engine, settings, resources = self.engine, self.engine.settings, self.resources
        limits = {"core": 0, "fsize": resources.storage_mb * 2**20}
        expiry = int(time.time() + settings.max_seconds + _SPARE_SECONDS)
        return {
            "Image": self.image,
            "Entrypoint": entrypoint,
            "Env": [f"{name}={value}" for name, value in self.setup.variables.items()],
            "User": "0",
            "WorkingDir": "/",
            "Hostname": HOSTNAME,
            "Labels": engine.labels | {EXPIRY_LABEL: str(expiry)},
            "Healthcheck": {"Test": ["NONE"]},
            # It halves the time to start, and leaves the loopback.
            "NetworkDisabled": not (online or online_later),
            "OpenStdin": True,
            "StdinOnce": True,
            "HostConfig": {
                "AutoRemove": True,
                "Init": False,
                "NetworkMode": settings.docker_network if online else "none",
                "CapDrop": ["NET_RAW", "MKNOD"],
                "Memory": resources.memory_mb * 2**20,
                "MemorySwap": resources.memory_mb * 2**20,
                "NanoCpus": int(resources.cpus * 1e9)
                if engine.caps_cpus and resources.cpus < engine.cpus
                else 0,
                "PidsLimit": settings.max_processes,
                "Ulimits": [{"Name": name, "Soft": size, "Hard": size} for name, size in limits.items()],
                "VolumesFrom": [f"{self._reads_volumes_of}:ro"] if self._reads_volumes_of else [],
                "LogConfig": {"Type": "none"},
            },
        }

    async def tell(self, script: str) -> None:
        await self._keeper.send(script + "\n")

    async def ask(self, script: str) -> str:
        """What the keeper prints for this script."""
        start, end, answer = Marker(), Marker(), Excerpt(_ANSWER_BYTES)
        async with self._asking:
            await self.tell(f"printf %s%s {start.words}\n{script}\nprintf %s%s {end.words}")
            with suppress(TimeoutError):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    begun = await self._keeper.read_until(start.printed, len)
                    if begun and await self._keeper.read_until(end.printed, answer.add):
                        return answer.text()
        raise WorkspaceLost("The workspace's container has gone, or no longer answers.")

    async def stop_processes(self) -> None:
        """All but the keeper, in one step that no fork can outrun."""
        await self.ask("kill -9 -1; wait")

    async def has_processes(self) -> bool:
        """As the engine sees it from outside, which no process can lie about. False where it cannot see."""
        async with or_lost():
            with suppress(DockerError):
                async with self.engine.request("GET", f"containers/{self.name}/top") as response:
                    return len((await response.json())["Processes"] or ()) > 1
        return False

    async def put(self, files: Iterable[TaskFile]) -> None:
        """Through the engine, so nothing in the container takes part. Paths are absolute."""
        archive = await asyncio.to_thread(packed, files)
        async with or_lost():
            await self.docker.put_archive("/", io.BytesIO(archive))  # type: ignore[no-untyped-call]

    async def switch_network(self, *, online: bool) -> None:
        network = self.engine.settings.docker_network
        async with or_lost():
            for path in ("none/disconnect", f"{network}/connect") if online else (f"{network}/disconnect",):
                async with self.engine.request(
                    "POST", f"networks/{path}", data=f'{{"Container": "{self.name}"}}'
                ):
                    pass

    async def failed_from_within(self) -> bool:
        """For one that is lost: whether it ended or hung though the engine is well and did not kill it."""
        filters = {"container": [self.name], "event": ["kill", "die"]}
        asked = {"since": "1", "filters": msgspec.json.encode(filters).decode()}
        async with or_lost():
            async with self.engine.request("GET", "events", params=asked) as events:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_EVENT_SECONDS):
                        if first := await events.content.readline():
                            return bool(msgspec.json.decode(first)["Action"] == "die")
            return bool((await self.docker.show())["State"]["Status"] == "running")

    async def _remove(self) -> None:
        if self._watching:
            self._watching.cancel()
        await super()._remove()
