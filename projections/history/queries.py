"""Reads of run history. Each is a range of one index, so none slows as history grows."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from runstone.engine.domain.allowance import MINUTE_US, Use
from runstone.engine.domain.episode.provenance import ProvenanceLevel
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.log.database import Queryable
from runstone.projections.history.projection import decode_summary
from runstone.projections.rows import END_OF_LOG, as_key, matching

_IS_OPEN = "status IN ('queued', 'running')"


async def episode(db: Queryable, episode_id: str) -> Summary | None:
    document = await db.fetchval("SELECT document FROM history.episodes WHERE id = $1", as_key(episode_id))
    return None if document is None else decode_summary(document)


async def episodes_by_id(db: Queryable, ids: Sequence[str]) -> list[Summary]:
    """In the order given."""
    rows = await db.fetch(
        "SELECT document FROM unnest($1::text[]) WITH ORDINALITY wanted (id, place),"
        " LATERAL (SELECT document FROM history.episodes WHERE id = wanted.id LIMIT 1) found ORDER BY place",
        ids,
    )
    return [decode_summary(row[0]) for row in rows]


async def episodes(
    db: Queryable,
    *,
    owner: str | None = None,
    challenge_id: str | None = None,
    model: str | None = None,
    status: str | None = None,
    provenance: str | None = None,
    before: int | None = None,
    limit: int,
) -> list[Summary]:
    """Newest first. `before` is a Summary's position."""
    condition, values = matching(
        owner=owner, challenge=challenge_id, model=model, status=status, provenance=provenance
    )
    # With no filter, the newest of each provenance are merged.
    conditions = [condition] if values else [f"provenance = '{level}'" for level in get_args(ProvenanceLevel)]
    newest = "ORDER BY position DESC LIMIT $2"
    ranges = " UNION ALL ".join(
        f"(SELECT position, document FROM history.episodes WHERE {each} AND position < $1 {newest})"
        for each in conditions
    )
    rows = await db.fetch(
        f"SELECT document FROM ({ranges}) found {newest}",
        END_OF_LOG if before is None else before,
        limit,
        *values,
    )
    return [decode_summary(row[0]) for row in rows]


async def names(db: Queryable, column: Literal["model", "owner"], limit: int) -> list[str]:
    """Those that any episode has, in order. Each takes one step along the index, however many episodes."""
    rows = await db.fetch(
        f"WITH RECURSIVE found (name) AS (SELECT min({column}) FROM history.episodes UNION ALL"
        f" SELECT (SELECT min({column}) FROM history.episodes WHERE {column} > name) FROM found"
        f" WHERE name IS NOT NULL) SELECT name FROM found WHERE name IS NOT NULL LIMIT $1",
        limit,
    )
    return [name for (name,) in rows]


async def unfinished_episodes(db: Queryable) -> list[Summary]:
    """Those that are open or still landing, oldest first."""
    rows = await db.fetch(
        f"SELECT document FROM history.episodes WHERE {_IS_OPEN} OR landing ORDER BY position"
    )
    return [decode_summary(row[0]) for row in rows]


class StepChoice(NamedTuple):
    """An unscored step matches neither value of `passed`. `cases` count within a repeat."""

    public_only: bool
    passed: bool | None = None
    unscored: bool | None = None
    cases: Sequence[int] | None = None


async def settled_steps(
    db: Queryable, summary: Summary, choice: StepChoice, *, beyond: int, limit: int, backwards: bool = False
) -> list[tuple[int, int]]:
    """Each step past `beyond`, and the version of the event that settled it, as of `summary`."""
    side, order = ("<", "DESC") if backwards else (">", "ASC")
    rows = await db.fetch(
        f"SELECT step, version FROM history.steps WHERE episode = $1 AND step {side} $2::bigint"
        " AND version <= $3 AND (passed IS NOT NULL OR version > $4) AND NOT (private AND $5)"
        " AND ($6::boolean IS NULL OR passed = $6) AND ($7::boolean IS NULL OR (passed IS NULL) = $7)"
        " AND ($8::integer[] IS NULL OR step % $9 IN (SELECT unnest($8)))"
        f" ORDER BY step {order} LIMIT $10",
        summary.position,
        beyond,
        summary.ended_at or summary.version,
        summary.resumed_at,
        *choice,
        summary.total // summary.spec.repeats,
        limit,
    )
    return [(step, version) for step, version in rows]


async def regrades_of(db: Queryable, original: str) -> list[str]:
    return [row[0] for row in await db.fetch("SELECT id FROM history.episodes WHERE regrades = $1", original)]


async def verdicts(db: Queryable, summary: Summary) -> dict[int, bool]:
    """Whether each scored step passed, in order. Those that landed after an ending are among them."""
    rows = await db.fetch(
        "SELECT step, passed FROM history.steps WHERE episode = $1 AND passed IS NOT NULL ORDER BY step",
        summary.position,
    )
    return dict(map(tuple, rows))


async def count_open(db: Queryable, owner: str, *, besides: str = "") -> int:
    count: int = await db.fetchval(
        f"SELECT count(*) FROM history.episodes WHERE owner = $1 AND {_IS_OPEN} AND id <> $2"
        " AND regrades IS NULL",
        as_key(owner),
        besides,
    )
    return count


async def starts(db: Queryable, owner: str, since_us: int) -> list[Use]:
    """Oldest first. The minute that holds `since_us` counts whole."""
    rows = await db.fetch(
        "SELECT latest_us, episodes FROM history.starts"
        " WHERE owner = $1 AND minute >= $2 AND latest_us >= $3 ORDER BY minute",
        as_key(owner),
        since_us // MINUTE_US,
        since_us,
    )
    return [Use(*row) for row in rows]
