"""The queue of jobs that hand episodes to workers, in PgQueuer's table.

A job names its episode, and its entrypoint names a lane and the environment that a worker must have. A job
is only a prompt to look: the stream decides who may write, so a lost or doubled job does no harm.
"""

from typing import TYPE_CHECKING, Any, Literal, cast

import asyncpg

from runstone.engine.domain.events import EpisodeSpec
from runstone.engine.log.database import Connection, Queryable

if TYPE_CHECKING:
    from pgqueuer.queries import Queries

# Each user's first open episode has a lane of its own, so that nobody's backlog can hold it up.
# A command's worker has one more, named after it, for the episodes that it holds.
LANES = ("first", "backlog")

# Whose episodes a worker takes. A command's takes its own, or none if it is there only to test its sandbox.
Takes = Literal["anyones", "its_own", "none"]


async def enqueue(connection: Connection, episode_id: str, spec: EpisodeSpec, *, ahead: int) -> None:
    """`ahead` is how many open episodes the owner already has."""
    lane = await holder_of(connection, episode_id) or ("backlog" if ahead else "first")
    entrypoint = f"{lane}:{spec.environment.of_worker.digest}"
    await queries_on(connection).enqueue(entrypoint, episode_id.encode(), priority=-ahead)


def queries_on(connection: Connection) -> "Queries":
    # Slow to import, and of no use to a command that only reads.
    from pgqueuer.queries import Queries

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
