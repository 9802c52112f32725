"""The faults. The seed fixes their order, spacing and targets, but not what each one interrupts."""

import asyncio
import contextlib
import random
import signal
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from aiodocker import DockerError

from ops.faults.cluster import Cluster, Service
from ops.faults.postgres import Postgres
from ops.faults.relay import Relay
from ops.faults.traffic import CHALLENGES, Traffic
from runstone.engine.clock import now_us

MIX = (
    "kill a worker",
    "kill the API",
    "kill PostgreSQL",
    "kill a container",
    "pause a worker",
    "race a cancel",
    "silence connections",
    "fill the disk",
)
# It begins with one of each, so that a run of eight faults meets them all.
FULL_MIX = (*MIX, "kill a worker", "kill a container", "kill a container", "race a cancel")
FULL_DISK_SECONDS = 3
OF_THE_DATABASE = ("kill PostgreSQL", "silence connections", "fill the disk")


class Injector:
    """`silenced` holds each worker that was killed or paused, and when.

    `database_faults` holds when each of those ended, or for a silence, when it began.
    """

    def __init__(
        self, cluster: Cluster, postgres: Postgres, relay: Relay, traffic: Traffic, seed: int, lease: float
    ) -> None:
        self.counts = Counter[str]()
        self.silenced: list[tuple[str, int]] = []
        self.database_faults: list[int] = []
        self._cluster, self._postgres, self._traffic, self._lease = cluster, postgres, traffic, lease
        self._relay = relay
        self._random = random.Random(seed)
        self._paused: set[Service] = set()

    async def inject(self, faults: int) -> None:
        """A fault does not wait for recovery from the one before. Returns when the last pause is over."""
        kinds = [FULL_MIX[n % len(FULL_MIX)] for n in range(faults)]
        self._random.shuffle(kinds)
        async with asyncio.TaskGroup() as lasting:
            for kind in kinds:
                await asyncio.sleep(self._random.uniform(0.2, 1.2))
                async with asyncio.timeout(120):
                    if rest := await self._begin(kind, self._random.randrange(1_000)):
                        lasting.create_task(rest)
                self.counts[kind] += 1
                if kind in OF_THE_DATABASE:
                    self.database_faults.append(now_us())

    async def _begin(self, kind: str, pick: int) -> Coroutine[Any, Any, object] | None:
        match kind:
            case "kill a worker":
                await self._silence(signal.SIGKILL, pick)
            case "pause a worker":
                worker = await self._silence(signal.SIGSTOP, pick)
                self._paused.add(worker)
                return self._resume(worker)
            case "kill the API":
                api = await self._one_of(self._cluster.apis, pick)
                api.signal(signal.SIGKILL)
                api.said = {}
            case "kill PostgreSQL":
                await self._postgres.crash()
            case "silence connections":
                self._relay.silence()
            case "fill the disk":
                await self._postgres.fill_disk(FULL_DISK_SECONDS)
            case "kill a container":
                await self._kill_container(pick)
            case "race a cancel":
                return self._traffic.run("quiz", cancel_at=len(CHALLENGES["quiz"]["cases"]) - 1 - pick % 2)
        return None

    async def _one_of(self, services: list[Service], pick: int) -> Service:
        """Leaves one up, or the run would measure only how long a process takes to start."""
        while len(up := [each for each in services if each.said and each not in self._paused]) < 2:
            await asyncio.sleep(0.05)
        return up[pick % len(up)]

    async def _silence(self, number: signal.Signals, pick: int) -> Service:
        worker = await self._one_of(self._cluster.workers, pick)
        self.silenced.append((worker.said["worker"], now_us()))
        worker.signal(number)
        if number == signal.SIGKILL:
            worker.said = {}
        return worker

    async def _resume(self, worker: Service) -> None:
        await asyncio.sleep(self._lease + 2)
        worker.signal(signal.SIGCONT)
        self._paused.remove(worker)

    async def _kill_container(self, pick: int) -> None:
        while True:
            # It may end by itself first.
            with contextlib.suppress(DockerError):
                if running := await self._cluster.containers("running"):
                    return await running[pick % len(running)].kill()
            await asyncio.sleep(0.1)
