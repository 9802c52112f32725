"""Reads of traces."""

from runstone.engine.domain.episode.summary import Summary
from runstone.engine.log.database import Queryable


async def calls(
    db: Queryable, summary: Summary, *, after: int = 0, limit: int, public_only: bool
) -> list[int]:
    """The versions of the episode's calls above `after`, as of `summary`. Only a platform run has a trace."""
    if summary.spec.runner != "platform":
        return []
    rows = await db.fetch(
        "SELECT version FROM traces.calls WHERE episode = $1 AND version > $2::bigint AND version <= $3"
        " AND NOT (private AND $4) ORDER BY version LIMIT $5",
        summary.id,
        after,
        summary.ended_at or summary.version,
        public_only,
        limit,
    )
    return [row[0] for row in rows]
