"""Which workers are alive, and what each can run."""

import asyncio
import math
import time
from collections.abc import Collection

import msgspec

from runstone.engine.domain.availability import LiveWorker, WorkspaceOffer
from runstone.engine.log.database import Queryable, done_within, own_connection
from runstone.engine.node import Node
from runstone.sandbox.python.profile import Runtime

ANNOUNCE_SECONDS = 2
SILENT_SECONDS = 10

_ANNOUNCE = (
    "INSERT INTO workers (id, runtime, problem, episodes, private, workspaces, workspace_problem)"
    " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE"
    " SET runtime = $2, problem = $3, episodes = $4, workspaces = $6, workspace_problem = $7, seen_at = now()"
)
_runtime = msgspec.json.Decoder(Runtime).decode
_offer = msgspec.json.Decoder(WorkspaceOffer).decode


def is_recent(time_sql: str) -> str:
    """SQL, with the seconds in $1. A time in the future dates from before the clock was set back."""
    return f"abs(extract(epoch FROM now() - {time_sql})) < $1::float8"


class Presence:
    """One worker's line in the roster. A `private` worker is a command's, and is on offer to no one else."""

    def __init__(self, node: Node, worker: str, *, private: bool) -> None:
        self._database, self._url, self._lease = node.log.pool, node.url, node.settings.worker.lease_seconds
        self._worker, self._private = worker, private
        self._announced_at, self._back_at = time.monotonic(), -math.inf
        self._turn = asyncio.Lock()
        self.every_seconds = min(ANNOUNCE_SECONDS, self._lease / 4)

    async def announce(
        self,
        runtime: Runtime | None,
        problem: str | None,
        episodes: int,
        workspaces: WorkspaceOffer | None = None,
        workspace_problem: str | None = None,
    ) -> None:
        """A worker whose pool is busy or silent is still alive, and says so on a new connection."""
        line = (
            self._worker,
            msgspec.json.encode(runtime) if runtime else None,
            problem,
            episodes,
            self._private,
            msgspec.json.encode(workspaces) if workspaces else None,
            workspace_problem,
        )
        # In order, so that an older line never replaces a newer one.
        async with self._turn:
            if not await done_within(self.every_seconds, self._database.execute(_ANNOUNCE, *line)):
                async with own_connection(self._url) as connection:
                    await connection.execute(_ANNOUNCE, *line)
        if self._is_cut_off():
            self._back_at = time.monotonic()
        self._announced_at = time.monotonic()

    async def withdraw(self) -> None:
        await self._database.execute(
            "DELETE FROM workers WHERE id = $1 OR seen_at < now() - interval '1 hour'", self._worker
        )

    async def must_wait_for(self, other: str) -> bool:
        """An outage that this worker met may have cut off the other too, which gets a lease to come back."""
        was_cut_off = self._is_cut_off() or time.monotonic() - self._back_at < self._lease
        seconds = math.inf if was_cut_off else self._lease
        return other != self._worker and await may_be_alive(self._database, other, seconds)

    def _is_cut_off(self) -> bool:
        return time.monotonic() - self._announced_at > 3 * self.every_seconds


async def may_be_alive(database: Queryable, worker: str, seconds: float) -> bool:
    """It was heard from within so many seconds, or the database has not been up that long."""
    heard, restarted = is_recent("seen_at"), is_recent("pg_postmaster_start_time()")
    query = f"SELECT {heard} OR {restarted} FROM workers WHERE id = $2"
    return bool(await database.fetchval(query, seconds, worker))


async def live_workers(database: Queryable, private: Collection[str] = ()) -> list[LiveWorker]:
    """Newest first. Of commands' own workers, only those named in `private`."""
    rows = await database.fetch(
        "SELECT id, runtime, problem, episodes, started_at, seen_at, workspaces, workspace_problem"
        " FROM workers"
        f" WHERE (NOT private OR id = ANY($2)) AND {is_recent('seen_at')} ORDER BY started_at DESC",
        SILENT_SECONDS,
        list(private),
    )
    return [
        LiveWorker(
            worker,
            runtime and _runtime(runtime),
            problem,
            episodes,
            started,
            seen,
            offer and _offer(offer),
            why,
        )
        for worker, runtime, problem, episodes, started, seen, offer, why in rows
    ]


async def live_offers(database: Queryable) -> list[WorkspaceOffer]:
    """Commands' own workers count."""
    query = f"SELECT workspaces FROM workers WHERE {is_recent('seen_at')}"
    return [_offer(offer) for (offer,) in await database.fetch(query, SILENT_SECONDS) if offer]
