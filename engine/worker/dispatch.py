"""Handing episodes to workers, through PgQueuer.

A job names its episode, and its entrypoint names a lane and the environment that a worker must have. A job
is only a prompt to look: the stream decides who may write, so a lost or doubled job does no harm.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from datetime import timedelta
from typing import Any, cast

import asyncpg
from pgqueuer.errors import RetryRequested
from pgqueuer.models import Job
from pgqueuer.qm import QueueManager
from pgqueuer.queries import Queries

from runstone.engine.domain.environment import Environment
from runstone.engine.domain.events import EpisodeSpec
from runstone.engine.log.database import Connection, Queryable, own_connection
from runstone.engine.settings import WorkerSettings

# Each user's first open episode has a lane of its own, so that nobody's backlog can hold it up.
# A command's worker has one more, named after it, for the episodes that it holds.
LANES = ("first", "backlog")

POLL = timedelta(seconds=1)

# Returns None when the job is done, or in how many seconds to offer it again.
Handler = Callable[[str], Awaitable[float | None]]


async def enqueue(connection: Connection, episode_id: str, spec: EpisodeSpec, *, ahead: int) -> None:
    """`ahead` is how many open episodes the owner already has."""
    lane = await holder_of(connection, episode_id) or ("backlog" if ahead else "first")
    entrypoint = f"{lane}:{spec.environment.of_worker.digest}"
    await queries_on(connection).enqueue(entrypoint, episode_id.encode(), priority=-ahead)


def queries_on(connection: Connection) -> Queries:
    return Queries.from_asyncpg_connection(cast("asyncpg.Connection[Any]", connection))


async def episodes_with_jobs(database: Queryable) -> set[str]:
    return {payload.decode() for (payload,) in await database.fetch("SELECT payload FROM pgqueuer")}


async def episodes_in_hand(database: Queryable, lease_seconds: float) -> set[str]:
    rows = await database.fetch(
        "SELECT payload FROM pgqueuer WHERE status = 'picked'"
        " AND heartbeat > now() - make_interval(secs => $1)",
        lease_seconds,
    )
    return {payload.decode() for (payload,) in rows}


async def holder_of(database: Queryable, episode_id: str) -> str | None:
    holder: str | None = await database.fetchval("SELECT worker FROM holds WHERE episode = $1", episode_id)
    return holder


async def empty_lane(database: Queryable, lane: str) -> None:
    await database.execute("DELETE FROM pgqueuer WHERE starts_with(entrypoint, $1)", f"{lane}:")


async def follow_the_clock(database: Queryable) -> None:
    """Once the clock has been set back, jobs are dated in the future, and would wait for it to catch up."""
    ahead = "FROM pgqueuer WHERE greatest(heartbeat, updated) > clock_timestamp() + interval '1 second'"
    # Even an UPDATE of no row would wake every worker.
    if await database.fetchval(f"SELECT EXISTS (SELECT {ahead})"):
        await database.execute(
            "UPDATE pgqueuer SET heartbeat = now(), updated = now(),"
            " execute_after = least(execute_after, now())"
            f" WHERE id IN (SELECT id {ahead})"
        )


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
