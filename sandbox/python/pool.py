"""The way in: `open_sandbox`, then a session for each episode, then `run`."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from runstone.sandbox.backends.bubblewrap import bubblewrap_host
from runstone.sandbox.backends.docker import open_docker
from runstone.sandbox.backends.docker_discovery import NoEngine
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.container import Host
from runstone.sandbox.python.package_stocks import PackageStocks
from runstone.sandbox.python.profile import (
    MAX_SOURCE_BYTES,
    Execution,
    Outcome,
    Runtime,
    SandboxFailure,
    SandboxUnavailable,
)
from runstone.sandbox.python.selftest import self_test
from runstone.sandbox.python.slots import Slots
from runstone.sandbox.python.spares import Stock
from runstone.sandbox.settings import SandboxSettings

# Long enough in all for an engine to restart.
_RETRY_PAUSES = (0, 1, 4)
_UPKEEP_SECONDS = 0.2


class Session:
    """One episode's use of the sandbox. A container that it has used is never given to another."""

    def __init__(self, episode_id: str, slots: Slots, stock: Stock, *, reuse: bool) -> None:
        self.episode_id = episode_id
        self._slots = slots
        self._stock = stock
        self._reuse = reuse

    def prewarm(self, containers: int) -> None:
        """A hint that so many containers will soon be wanted."""
        self._stock.replenish(containers - len(self._stock.parked(self)))

    async def run(self, execution: Execution) -> Outcome:
        """Whatever the program does is an outcome. Only a broken sandbox raises, with `SandboxFailure`."""
        if (size := len(execution.source)) > MAX_SOURCE_BYTES:
            refusal = f"The program is {size:,} bytes, and the limit is {MAX_SOURCE_BYTES:,} bytes.\n"
            return Outcome("runtime_error", b"", refusal.encode(), None, 0)
        if (size := len(execution.stdin)) > execution.max_io_bytes:
            raise SandboxFailure(
                f"The input is {size:,} bytes, and the limit is {execution.max_io_bytes:,} bytes."
            )
        for pause in _RETRY_PAUSES:
            try:
                return await self._attempt(execution)
            except SandboxFailure:
                if self._stock.closed:
                    raise
                self._give_up_idle()
                await asyncio.sleep(pause)
        return await self._attempt(execution)

    def close(self) -> None:
        self._reuse = False
        self._give_up_idle()

    async def _attempt(self, execution: Execution) -> Outcome:
        async with self._slots.hold(self) as turn:
            container = await self._stock.take(self)
            turn.begin()
            try:
                return await container.run(execution)
            finally:
                if self._reuse and container.usable:
                    self._stock.park(container, self)
                else:
                    self._stock.discard(container)

    def _give_up_idle(self) -> None:
        for container in self._stock.parked(self):
            self._stock.discard(container)


class Sandbox:
    runtime: Runtime
    description: str

    def __init__(self, host: Host, settings: SandboxSettings) -> None:
        self.slots = settings.slots or _cores()
        self._host = host
        self._settings = settings
        self._slots = Slots(self.slots)
        self._stock = Stock(host.container, self.slots)
        self.packages = PackageStocks(host, self.slots, self._run_once)
        self._sessions = 0

    @asynccontextmanager
    async def session(self, episode_id: str, wheels: Wheels = ()) -> AsyncIterator[Session]:
        """Raises PackagesUnavailable."""
        stock = await self.packages.stock(wheels) if wheels else self._stock
        reuse = not self._settings.container_per_execution
        session = Session(episode_id, self._slots, stock, reuse=reuse)
        self._sessions += 1
        try:
            yield session
        finally:
            self._sessions -= 1
            session.close()

    async def healthy(self) -> bool:
        """Whether the backend answers, and the latest container started. It turns true again by itself."""
        return await self._host.answers() and self._stock.failure is None

    async def _run_once(self, execution: Execution) -> Outcome:
        async with self.session("sandbox") as session:
            return await session.run(execution)

    async def _prove(self) -> None:
        host, settings = self._host, self._settings
        try:
            container = await self._stock.take(self)
            await self_test(container)
        except SandboxFailure as failure:
            raise SandboxUnavailable(
                f"The sandbox failed its self-test on {host.description}. {failure} {host.advice}"
            ) from failure
        if settings.container_per_execution:
            self._stock.discard(container)
        else:
            # Nothing but the test has run in it, so an episode that is waiting need not start another.
            self._stock.keep_as_spare(container)
        self.description = f"{host.description}, Python {container.python_version}, {self.slots} at once"
        self.runtime = Runtime(
            backend=host.backend,
            image_digest=host.image_digest,
            python_version=container.python_version,
            memory_mb=settings.memory_mb,
            processes=settings.processes,
            disk_mb=settings.disk_mb,
            container_per_execution=settings.container_per_execution,
            oci_runtime=settings.oci_runtime,
        )

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            # With no episode running, there is to be no container.
            for stock in (self._stock, *self.packages.ready()):
                stock.discard_idle(self._settings.idle_seconds if self._sessions else 0)
            if self._stock.failure:
                # Only a container that starts can show that the sandbox works again.
                self._stock.replenish(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


async def _open_host(stack: AsyncExitStack, settings: SandboxSettings, installation: str) -> Host:
    if settings.backend == "bubblewrap":
        return await bubblewrap_host(settings)
    try:
        return await stack.enter_async_context(open_docker(settings, installation))
    except NoEngine as no_engine:
        if settings.backend == "docker":
            raise
        try:
            return await bubblewrap_host(settings)
        except SandboxUnavailable as no_bubblewrap:
            raise SandboxUnavailable(f"{no_engine} {no_bubblewrap}") from no_bubblewrap


@asynccontextmanager
async def open_sandbox(settings: SandboxSettings, installation: str) -> AsyncIterator[Sandbox]:
    """A sandbox that has passed its self-test. On leaving, waits until all its containers are gone."""
    if not settings.enabled:
        raise SandboxUnavailable("The sandbox is switched off. Set enabled = true under [sandbox].")
    async with AsyncExitStack() as stack:
        sandbox = Sandbox(await _open_host(stack, settings, installation), settings)
        stack.push_async_callback(sandbox._stock.close)
        stack.push_async_callback(sandbox.packages.close)
        await sandbox._prove()
        stack.callback(asyncio.create_task(sandbox._keep_up()).cancel)
        yield sandbox
