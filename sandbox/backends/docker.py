"""The Docker backend."""

import asyncio
import copy
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from aiodocker import Docker, DockerError
from aiodocker.stream import Stream

from runstone.sandbox.backends.docker_discovery import ENGINE_ERRORS, connect, engine_version
from runstone.sandbox.images.docker import provide_image
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheels
from runstone.sandbox.python.container import CAPABILITIES, COMMAND, ENVIRONMENT, HOSTNAME, Container, Host
from runstone.sandbox.python.inside.allowances import THREADS
from runstone.sandbox.python.profile import SandboxFailure, SandboxUnavailable
from runstone.sandbox.settings import SandboxSettings

if TYPE_CHECKING:
    from runstone.sandbox.packages.target import Target

INSTALLATION_LABEL = "runstone.installation"
_CALL_SECONDS = 60
_STDOUT = 1
_STDERR_BYTES = 4096
_FILES = 16_384
# Room for the supervisor and the runtime's own threads. A program's exact cap is its RLIMIT_NPROC.
_SPARE_PROCESSES = 64
_STARTING_SECONDS = 5
_SWEEP_SECONDS = 60
_GVISOR_BYTES = 128 * 2**20


def _is_gvisor(settings: SandboxSettings) -> bool:
    """At its cap the kernel would kill all of gVisor, so the supervisor has to stop a program before that."""
    return any(word in (settings.oci_runtime or "") for word in ("runsc", "gvisor"))


def _config(settings: SandboxSettings, image: str, installation: str) -> dict[str, Any]:
    scratch = f"rw,nosuid,nodev,noexec,mode=1777,size={settings.disk_mb}m,nr_inodes={_FILES}"
    memory = settings.memory_mb * 2**20
    if _is_gvisor(settings):
        memory = 2 * memory + _GVISOR_BYTES
    return {
        "Image": image,
        "Entrypoint": COMMAND,
        "Env": [f"{name}={value}" for name, value in ENVIRONMENT.items()],
        "User": "0:0",
        "WorkingDir": "/",
        "Hostname": HOSTNAME,
        "Labels": {INSTALLATION_LABEL: installation},
        "Healthcheck": {"Test": ["NONE"]},
        "NetworkDisabled": True,
        # When the worker dies, the engine closes stdin, the supervisor exits and the container is removed.
        "OpenStdin": True,
        "StdinOnce": True,
        "HostConfig": {
            "AutoRemove": True,
            "Init": False,
            "Runtime": settings.oci_runtime or "",
            "NetworkMode": "none",
            "IpcMode": "none",
            "ReadonlyRootfs": True,
            # Creating a file in the usual /dev/mqueue would make a message queue.
            "Tmpfs": {"/tmp": scratch, "/dev/shm": scratch, "/dev/mqueue": "ro,size=4k"},
            "CapDrop": ["ALL"],
            "CapAdd": CAPABILITIES,
            "SecurityOpt": ["no-new-privileges"],
            "Memory": memory,
            "MemorySwap": memory,
            "PidsLimit": settings.processes + THREADS + _SPARE_PROCESSES,
            "LogConfig": {"Type": "none"},
        },
    }


class DockerHost(Host):
    backend = "docker"
    advice = "Check that the engine can run Linux containers, and `image` and `oci_runtime` under [sandbox]."

    def __init__(self, client: Docker, settings: SandboxSettings, installation: str) -> None:
        self.client = client
        self.settings = settings
        self.has_own_python = not settings.image
        self._installation = installation
        self._providing = asyncio.Lock()
        self._packages: tuple[Wheels, Target] | None = None

    async def prepare(self, address: str) -> None:
        info = await self.client.system.info()
        if not info.get("MemoryLimit"):
            raise SandboxUnavailable(
                f"The Docker engine at {address} cannot cap memory. Enable the memory cgroup for it, "
                'or set backend = "bubblewrap" under [sandbox].'
            )
        if (runtime := self.settings.oci_runtime) and runtime not in info["Runtimes"]:
            raise SandboxUnavailable(
                f"The Docker engine has no runtime named {runtime}. Install it, or set `oci_runtime` "
                f"under [sandbox] to one of: {', '.join(sorted(info['Runtimes']))}."
            )
        self.description = f"Docker {info['ServerVersion']} at {address}"
        self._image, self.image_digest = await provide_image(self.client, self.settings.image)

    def container(self) -> Container:
        return _DockerContainer(self)

    async def with_packages(self, wheels: Wheels, target: "Target") -> Host:
        host = copy.copy(self)
        host._providing, host._packages = asyncio.Lock(), (wheels, target)
        try:
            await host._restore_image()
        except (SandboxFailure, SandboxUnavailable, *ENGINE_ERRORS) as error:
            raise PackagesUnavailable(f"Docker did not make the packages' image: {error}") from error
        return host

    async def answers(self) -> bool:
        try:
            await engine_version(self.client)
        except ENGINE_ERRORS:
            return False
        return True

    async def create(self, name: str) -> None:
        try:
            await self.client.containers.create(
                _config(self.settings, self._image, self._installation), name=name
            )
        except DockerError as error:
            if error.status == 404:
                await self._restore_image()
            raise

    async def _restore_image(self) -> None:
        """Someone has pruned it. The next attempt finds it again, unless its contents have changed."""
        async with self._providing:
            image, digest = await provide_image(self.client, self.settings.image)
            if digest != self.image_digest:
                raise SandboxFailure(
                    "The sandbox's image has changed. Restart the worker to use the new one."
                )
            if self._packages:
                from runstone.sandbox.images.docker_packages import add_packages

                image = await add_packages(self.client, image, *self._packages, named=not self.has_own_python)
        self._image = image

    async def remove(self, name: str) -> None:
        """A failure means that it is gone or going, or that the engine is down and `sweep` will find it."""
        with suppress(*ENGINE_ERRORS):
            async with asyncio.timeout(_CALL_SECONDS):
                container = self.client.containers.container(name)
                try:
                    await container.delete(force=True)
                except DockerError as error:
                    if error.status != 409:
                        raise
                    await container.wait(condition="removed")

    async def sweep(self) -> None:
        """Removes what a worker created and died before starting, which is all that cannot remove itself."""
        while True:
            with suppress(*ENGINE_ERRORS):
                if suspects := await self._not_running():
                    # Another worker of this installation may be just about to start them.
                    await asyncio.sleep(_STARTING_SECONDS)
                    for name in suspects & await self._not_running():
                        await self.remove(name)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _not_running(self) -> set[str]:
        filters = {
            "label": [f"{INSTALLATION_LABEL}={self._installation}"],
            "status": ["created", "exited", "dead"],
        }
        async with asyncio.timeout(_CALL_SECONDS):
            return {found.id for found in await self.client.containers.list(all=True, filters=filters)}


class _DockerContainer(Container):
    def __init__(self, host: DockerHost) -> None:
        super().__init__(has_own_python=host.has_own_python)
        self._host = host
        # Named by us, so that it can be removed even if the reply to its creation is lost.
        self._name = f"runstone-{secrets.token_hex(8)}"
        self._stderr = b""
        self._stream: Stream = host.client.containers.container(self._name).attach(
            stdin=True, stdout=True, stderr=True
        )
        self._reading: asyncio.Task[None] | None = None

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                await self._host.create(self._name)
                await self._stream.__aenter__()
                self._reading = asyncio.create_task(self._read())
                await self._host.client.containers.container(self._name).start()
        except (SandboxUnavailable, PackagesUnavailable, *ENGINE_ERRORS) as error:
            raise SandboxFailure(f"Docker did not start a container: {str(error) or 'timed out'}") from error
        settings = self._host.settings
        await self._greet(settings.processes, settings.memory_mb * 2**20 if _is_gvisor(settings) else None)

    async def destroy(self) -> None:
        await self._host.remove(self._name)
        if self._reading:
            self._reading.cancel()
        # The client asserts that the connection is still open.
        with suppress(AssertionError, RuntimeError, *ENGINE_ERRORS):
            await self._stream.close()

    async def _read(self) -> None:
        try:
            with suppress(*ENGINE_ERRORS):
                while message := await self._stream.read_out():
                    if message.stream == _STDOUT:
                        self._replies.feed_data(message.data)
                    else:
                        self._stderr = (self._stderr + message.data)[-_STDERR_BYTES:]
        finally:
            self._replies.feed_eof()

    async def _send(self, data: bytes) -> None:
        # A closed connection is reported by the read that follows.
        with suppress(AssertionError, RuntimeError, *ENGINE_ERRORS):
            await self._stream.write_in(data)

    async def _last_words(self) -> bytes:
        return self._stderr


@asynccontextmanager
async def open_docker(settings: SandboxSettings, installation: str) -> AsyncIterator[Host]:
    client, address = await connect()
    async with client:
        host = DockerHost(client, settings, installation)
        try:
            await host.prepare(address)
        except ENGINE_ERRORS as error:
            raise SandboxUnavailable(
                f"The Docker engine at {address} failed: {error}. See its log."
            ) from error
        sweeping = asyncio.create_task(host.sweep())
        try:
            yield host
        finally:
            sweeping.cancel()
            await asyncio.wait([sweeping])
