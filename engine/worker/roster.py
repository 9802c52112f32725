"""Which workers are alive, and what each can run."""

import msgspec

from runstone.engine.domain.availability import Worker
from runstone.engine.log.database import Queryable
from runstone.sandbox.python.profile import Runtime

ANNOUNCE_SECONDS = 2
SILENT_SECONDS = 10


async def announce(
    database: Queryable, worker: str, runtime: Runtime | None, problem: str | None, episodes: int
) -> None:
    await database.execute(
        "INSERT INTO workers (id, runtime, problem, episodes) VALUES ($1, $2, $3, $4) ON CONFLICT (id)"
        " DO UPDATE SET runtime = $2, problem = $3, episodes = $4, seen_at = now()",
        worker,
        msgspec.json.encode(runtime) if runtime else None,
        problem,
        episodes,
    )


async def withdraw(database: Queryable, worker: str) -> None:
    await database.execute("DELETE FROM workers WHERE id = $1 OR seen_at < now() - interval '1 hour'", worker)


async def live_workers(database: Queryable) -> list[Worker]:
    """Newest first."""
    rows = await database.fetch(
        "SELECT id, runtime, problem, episodes, started_at, seen_at FROM workers"
        " WHERE seen_at > now() - make_interval(secs => $1) ORDER BY started_at DESC",
        SILENT_SECONDS,
    )
    return [
        Worker(worker, runtime and msgspec.json.decode(runtime, type=Runtime), *rest)
        for worker, runtime, *rest in rows
    ]
