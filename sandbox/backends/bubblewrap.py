"""The bubblewrap backend, for Linux hosts with no Docker engine."""

import asyncio
import os
import shutil
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from runstone.sandbox.images.host import PATH, HostImage, host_image
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.container import CAPABILITIES, COMMAND, ENVIRONMENT, HOSTNAME, Container, Host
from runstone.sandbox.python.profile import LARGEST_IO_BYTES, SandboxFailure, SandboxUnavailable
from runstone.sandbox.settings import SandboxSettings

if TYPE_CHECKING:
    from runstone.sandbox.packages.target import Target

_APPARMOR_RULE = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_EXIT_SECONDS = 5
# More than any reply, so that a supervisor is never stuck writing one that was cancelled.
_BUFFER_BYTES = LARGEST_IO_BYTES + 2**20


def _arguments(root: Path, settings: SandboxSettings) -> list[str]:
    # As root, a user namespace would leave every program as the host's root, whom no process cap binds.
    users = ["--unshare-user"]
    if os.geteuid() == 0:
        users = [
            "--cap-drop",
            "ALL",
            *(word for name in CAPABILITIES for word in ("--cap-add", f"CAP_{name}")),
        ]
    scratch = ("--perms", "1777", "--size", str(settings.disk_mb * 2**20), "--tmpfs")
    return [
        *users,
        *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
        *("--as-pid-1", "--new-session", "--die-with-parent", "--hostname", HOSTNAME, "--chdir", "/"),
        *("--ro-bind", str(root), "/", "--proc", "/proc", "--dev", "/dev"),
        *(*scratch, "/tmp", *scratch, "/dev/shm", "--remount-ro", "/dev"),
        *("--", *COMMAND),
    ]


def _advice(executable: str) -> str:
    with suppress(OSError):
        if os.geteuid() != 0 and _APPARMOR_RULE.read_text().strip() == "1":
            return (
                f"AppArmor restricts user namespaces here (kernel.{_APPARMOR_RULE.name} is 1, as on Ubuntu "
                f"24.04). Give {executable} an AppArmor profile that allows `userns`, as "
                "docs/reference/sandbox-worker.md shows, or start a Docker engine."
            )
    return (
        "It needs bubblewrap 0.7 or later and leave to make namespaces: unprivileged user namespaces, "
        "or CAP_SYS_ADMIN for root. Allow that, or start a Docker engine."
    )


class _BubblewrapHost(Host):
    backend = "bubblewrap"
    description = "bubblewrap"

    def __init__(self, executable: str, image: HostImage, settings: SandboxSettings) -> None:
        self.image_digest = image.digest
        self.advice = _advice(executable)
        self._command = [executable, *_arguments(image.root, settings)]
        self._executable, self._image, self._settings = executable, image, settings

    def container(self) -> Container:
        return _BubblewrapContainer(self._command, self._settings)

    async def with_packages(self, wheels: Wheels, target: "Target") -> Host:
        from runstone.sandbox.images.packages import PackageLayer

        root = await PackageLayer(wheels, target, self._image).whole_root()
        return _BubblewrapHost(self._executable, HostImage(root, self.image_digest), self._settings)


class _BubblewrapContainer(Container):
    def __init__(self, command: list[str], settings: SandboxSettings) -> None:
        super().__init__(has_own_python=True)
        self._command = command
        self._settings = settings
        self._process: Process | None = None

    async def start(self) -> None:
        try:
            # In a session of its own, so that Ctrl-C reaches the worker alone.
            self._process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env={**ENVIRONMENT, "PATH": PATH},
                start_new_session=True,
                limit=_BUFFER_BYTES,
            )
        except OSError as error:
            raise SandboxFailure(f"bubblewrap did not start: {error}") from error
        assert self._process.stdout
        self._replies = self._process.stdout
        await self._greet(self._settings.processes, self._settings.memory_mb * 2**20)

    async def destroy(self) -> None:
        if self._process is None:
            return
        assert self._process.stdin
        # The supervisor exits on this, and the kernel kills the rest of its namespace before bubblewrap ends.
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def _send(self, data: bytes) -> None:
        assert self._process
        assert self._process.stdin
        # A closed pipe is reported by the read that follows.
        with suppress(OSError, RuntimeError):
            self._process.stdin.write(data)
            await self._process.stdin.drain()

    async def _last_words(self) -> bytes:
        assert self._process
        assert self._process.stderr
        return await self._process.stderr.read()


async def bubblewrap_host(settings: SandboxSettings) -> Host:
    if settings.image or settings.oci_runtime:
        raise SandboxUnavailable("`image` and `oci_runtime` under [sandbox] need Docker, not bubblewrap.")
    if (executable := shutil.which("bwrap")) is None:
        raise SandboxUnavailable("bubblewrap is not installed. On Debian or Ubuntu: apt install bubblewrap.")
    return _BubblewrapHost(executable, await asyncio.to_thread(host_image), settings)
