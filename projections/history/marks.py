"""The points of all of an episode's scored steps, in one read."""

from collections.abc import Iterator

from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.ranking.tags import Mark
from runstone.engine.log.database import Queryable


async def marks_of(db: Queryable, summary: Summary) -> Iterator[Mark]:
    """Less those that landed after its ending."""
    (columns,) = await db.fetch(
        "SELECT array_agg(step), array_agg(points), array_agg(passed) FROM history.steps"
        " WHERE episode = $1 AND passed IS NOT NULL AND version <= $2",
        summary.position,
        summary.ended_at or summary.version,
    )
    steps, points, passes = (column or () for column in columns)
    return zip(steps, points, passes, strict=True)
