"""Rebuilds, dry runs and rollbacks as jobs: one at a time on a database, and visible from every process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any, Literal

import asyncpg
import structlog
from msgspec import Struct

from runstone.engine.errors import NotFound, Refusal, WrongState
from runstone.engine.log.database import Connection, Pool, Queryable
from runstone.projections import generations, rebuilding
from runstone.projections.projection import Projection
from runstone.projections.rows import as_key

Kind = Literal["rebuild", "dry_run", "rollback"]

_WORK = {"rebuild": rebuilding.rebuild, "dry_run": rebuilding.dry_run, "rollback": rebuilding.roll_back}

# A session's lock, which PostgreSQL frees when its process is killed.
_LOCK_KEY = "hashtext('runstone projection jobs')"

_logger = structlog.get_logger()


class Job(Struct, frozen=True):
    """`differences` is a finished dry run's report, as JSON."""

    id: int
    kind: Kind
    names: list[str]
    state: Literal["running", "succeeded", "failed", "interrupted"]
    error: str | None
    differences: bytes | None
    started_at: datetime
    ended_at: datetime | None


class Jobs:
    def __init__(self, pool: Pool, projections: Sequence[Projection]) -> None:
        self._pool = pool
        self.projections = {projection.name: projection for projection in projections}
        self._running: set[asyncio.Task[None]] = set()

    async def start(self, kind: Kind, names: Sequence[str] = ()) -> int:
        """Returns the job's id once it has begun. With no names, it takes every projection that it can."""
        begun: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run(kind, names, begun))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        either: list[asyncio.Future[Any]] = [begun, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not begun.done():
            task.result()
        return begun.result()

    async def run(self, kind: Kind, names: Sequence[str] = ()) -> Job:
        """Returns the job once it is over, however it ended."""
        job_id = await self.start(kind, names)
        await asyncio.gather(*self._running, return_exceptions=True)
        return await self.find(job_id)

    async def find(self, job_id: int) -> Job:
        if (job := await self._one("WHERE id = $1::numeric", job_id)) is None:
            raise NotFound(f"There is no projection job {job_id}.")
        return job

    async def latest(self) -> Job | None:
        return await self._one("ORDER BY id DESC LIMIT 1")

    async def build_outdated(self) -> None:
        """Where several processes start together, one builds and the others wait for it."""
        while await self._outdated():
            async with self._alone() as connection:
                if connection is not None and (outdated := await self._outdated()):
                    _logger.info("building projections", names=[each.name for each in outdated])
                    await rebuilding.rebuild(self._pool, connection, outdated)
                    return
            await asyncio.sleep(0.1)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _one(self, which: str, *arguments: object) -> Job | None:
        await _mark_interrupted(self._pool, f"pg_try_advisory_xact_lock_shared({_LOCK_KEY})")
        columns = ", ".join(Job.__struct_fields__)
        row = await self._pool.fetchrow(f"SELECT {columns} FROM projection_jobs {which}", *arguments)
        return Job(*row) if row else None

    async def _outdated(self) -> list[Projection]:
        live = await generations.read(self._pool, "live")
        return [
            projection
            for name, projection in self.projections.items()
            if name not in live
            or live[name].code_version < projection.code_version
            or await generations.is_missing(self._pool, name, "live")
        ]

    async def _run(self, kind: Kind, names: Sequence[str], begun: asyncio.Future[int]) -> None:
        async with self._alone() as connection:
            if connection is None:
                raise WrongState("Another rebuild or rollback is running.", code="REBUILD_RUNNING")
            chosen = await self._choose(kind, names)
            await _mark_interrupted(connection, "true")
            job_id = await connection.fetchval(
                "INSERT INTO projection_jobs (kind, names) VALUES ($1, $2) RETURNING id",
                kind,
                [each.name for each in chosen],
            )
            begun.set_result(job_id)
            state, error, report = "succeeded", None, None
            try:
                report = await _WORK[kind](self._pool, connection, chosen)
            except Exception as failure:
                _logger.exception("projection job failed", job=job_id)
                reason = (
                    failure.message if isinstance(failure, Refusal) else repr(failure.__cause__ or failure)
                )
                state, error = "failed", as_key(reason)
            await connection.execute(
                "UPDATE projection_jobs SET state = $2, error = $3, differences = $4, ended_at = now()"
                " WHERE id = $1",
                job_id,
                state,
                error,
                report,
            )

    async def _choose(self, kind: Kind, names: Sequence[str]) -> list[Projection]:
        for name in names:
            if name not in self.projections:
                raise NotFound(
                    f"There is no projection {name[:100]!r}. There are: {', '.join(self.projections)}."
                )
        chosen = [each for name, each in self.projections.items() if name in names or not names]
        if kind != "rollback":
            return chosen
        previous = await generations.read(self._pool, "previous")
        usable = [
            each
            for each in chosen
            if each.name in previous
            and previous[each.name].code_version == each.code_version
            and not await generations.is_missing(self._pool, each.name, "previous")
        ]
        if not usable or (names and usable != chosen):
            missing = ", ".join(each.name for each in chosen if each not in usable)
            raise WrongState(f"This release has built no earlier generation of {missing} to go back to.")
        return usable

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[Connection | None]:
        """The connection that holds the lock on jobs, or None while another does."""
        connection = await self._pool.acquire()
        try:
            held = await _try_lock(connection)
            yield connection if held else None
            await connection.execute("SELECT pg_advisory_unlock_all()")
        except BaseException:
            # A session's lock must never go back to the pool. A lost connection has left it already.
            with contextlib.suppress(asyncpg.InterfaceError):
                connection.terminate()
            raise
        await self._pool.release(connection)


async def _try_lock(connection: Connection) -> bool:
    """Waits a moment, for a job that has just ended or a process that is only looking."""
    try:
        await connection.execute(f"SET LOCAL lock_timeout = '500ms'; SELECT pg_advisory_lock({_LOCK_KEY})")
    except asyncpg.LockNotAvailableError:
        return False
    return True


async def _mark_interrupted(db: Queryable, nobody_is_working: str) -> None:
    await db.execute(
        f"UPDATE projection_jobs SET state = 'interrupted' WHERE state = 'running' AND {nobody_is_working}"
    )
