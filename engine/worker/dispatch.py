"""Taking jobs from the queue, through PgQueuer."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from datetime import timedelta
from typing import Any

import asyncpg
from pgqueuer.errors import RetryRequested
from pgqueuer.models import Job
from pgqueuer.qm import QueueManager

from runstone.engine.domain.environment import Environment
from runstone.engine.log.database import Connection, own_connection
from runstone.engine.settings import WorkerSettings
from runstone.engine.worker.jobs import queries_on

POLL = timedelta(seconds=1)

# Returns None when the job is done, or in how many seconds to offer it again.
Handler = Callable[[str], Awaitable[float | None]]


class _Manager(QueueManager):
    """After an error, PgQueuer takes no job until all those in hand are done, which can be hours."""

    async def fetch_jobs(self, *arguments: Any, **options: Any) -> AsyncGenerator[Job, None]:
        with contextlib.suppress(asyncpg.InsufficientResourcesError):
            async for job in super().fetch_jobs(*arguments, **options):
                yield job


class Dispatcher:
    """Takes one lane's jobs for one worker."""

    def __init__(self, url: str, lane: str, settings: WorkerSettings, handle: Handler) -> None:
        self._url, self._lane, self._settings, self._handle = url, lane, settings, handle
        self._batch_size = min(8, settings.episodes // 2)
        self._max_jobs: int | None = settings.episodes
        self._environments: set[str] = set()
        self._manager: QueueManager | None = None
        self._stopped = False
        self._disconnected: asyncio.Future[None]

    def accept(self, environments: Iterable[Environment]) -> None:
        self._environments.update(environment.digest for environment in environments)
        self._register()

    def stop(self) -> None:
        """`run` returns once the jobs in hand are done."""
        self._stopped = True
        if self._manager:
            self._manager.shutdown.set()

    async def run(self) -> None:
        """Raises when the connection is lost. Episodes run on, and are rejoined when their jobs come back."""
        if self._stopped:
            return
        async with own_connection(self._url) as connection:
            # A job that a crash of the server forgets is simply offered again.
            await connection.execute("SET synchronous_commit = off")
            if self._stopped:
                return
            disconnected = self._disconnected = asyncio.get_running_loop().create_future()
            connection.add_termination_listener(lambda _: disconnected.set_result(None))
            self._manager = self._new_manager(connection)
            self._register()
            await self._manager.run(
                dequeue_timeout=POLL,
                batch_size=self._batch_size,
                max_concurrent_tasks=self._max_jobs,
                heartbeat_timeout=timedelta(seconds=self._settings.lease_seconds),
            )

    def _new_manager(self, connection: Connection) -> QueueManager:
        return _Manager(queries_on(connection))

    def _register(self) -> None:
        for name in (f"{self._lane}:{digest}" for digest in self._environments):
            if self._manager and name not in self._manager.entrypoint_registry:
                self._manager.entrypoint(name)(self._take)

    def _begin(self, job: Job) -> asyncio.Future[float | None]:
        return asyncio.ensure_future(self._handle((job.payload or b"").decode()))

    async def _take(self, job: Job) -> None:
        handling = self._begin(job)
        either: list[asyncio.Future[Any]] = [handling, self._disconnected]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not handling.done():
            handling.cancel()
        elif (delay := handling.result()) is not None:
            raise RetryRequested(timedelta(seconds=delay))
