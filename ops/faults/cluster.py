"""One installation's API and worker processes, each started again when it dies."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiodocker import Docker
from aiodocker.containers import DockerContainer

from runstone.sandbox.backends.docker import INSTALLATION_LABEL

RUNSTONE = (sys.executable, "-m", "runstone.cli")


class Service:
    """`said` is what the current process printed once it was up. It is empty until then."""

    def __init__(self, *arguments: str) -> None:
        self.said: dict[str, Any] = {}
        self.process: Process
        self._arguments = arguments
        self._stopping = False

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(number)

    @contextlib.asynccontextmanager
    async def running(self, env: dict[str, str], log: Path) -> AsyncIterator[None]:
        self._stopping = False
        supervising = asyncio.create_task(self._supervise(env, log))
        try:
            yield
        finally:
            self._stopping = True
            if hasattr(self, "process"):
                self.signal(signal.SIGCONT)
                self.signal(signal.SIGTERM)
            if not (await asyncio.wait([supervising], timeout=60))[0]:
                self.signal(signal.SIGKILL)
                raise TimeoutError(f"`runstone {self._arguments[0]}` did not stop on SIGTERM.")

    async def _supervise(self, env: dict[str, str], log: Path) -> None:
        while not self._stopping:
            with log.open("ab") as errors:
                self.process = await asyncio.create_subprocess_exec(
                    *RUNSTONE, *self._arguments, "--json", env=env, stdout=PIPE, stderr=errors
                )
            if self._stopping:
                self.signal(signal.SIGTERM)
            assert self.process.stdout
            with contextlib.suppress(asyncio.IncompleteReadError):
                said = json.loads(await self.process.stdout.readuntil(b"\n}\n"))
                self.said = {} if "error" in said else said
            await self.process.wait()
            self.said = {}


class Cluster:
    def __init__(self, home: Path, url: str, installation: str, docker: Docker, *, workers: int) -> None:
        self.home, self.url, self.installation, self._docker = home, url, installation, docker
        self.apis = [Service("serve", "--no-worker", "--port", "0") for _ in range(2)]
        self.workers = [Service("worker") for _ in range(workers)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RUNSTONE_")}
        self._env = inherited | {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": url}

    @contextlib.asynccontextmanager
    async def running(self, services: list[Service]) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            for service in services:
                await stack.enter_async_context(service.running(self._env, self.home / "processes.log"))
            yield

    async def until_up(self, services: list[Service]) -> None:
        async with asyncio.timeout(120):
            while not all(service.said for service in services):
                await asyncio.sleep(0.05)

    async def command(self, *arguments: object) -> tuple[int | None, str]:
        process = await asyncio.create_subprocess_exec(
            *RUNSTONE, *map(str, arguments), env=self._env, stdout=PIPE, stderr=PIPE
        )
        stdout, stderr = await process.communicate()
        return process.returncode, (stdout + stderr if process.returncode else stdout).decode()

    async def containers(self, *statuses: str) -> list[DockerContainer]:
        """This installation's alone."""
        filters = {"label": [f"{INSTALLATION_LABEL}={self.installation}"], "status": list(statuses)}
        return await self._docker.containers.list(all=True, filters=filters)
