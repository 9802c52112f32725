"""The catalog's lists, a page at a time."""

from typing import Generic, TypeVar

import msgspec

from runstone.engine.domain.events import catalog
from runstone.engine.domain.events.suite_run import SuiteRunStarted
from runstone.engine.log.database import Queryable
from runstone.projections.catalog.projection import newest_first
from runstone.projections.rows import END_OF_LOG, as_key, matching

E = TypeVar("E")


class Listed(msgspec.Struct, Generic[E], frozen=True):
    """An event and its place in the log. `id` is its stream."""

    id: str = msgspec.field(name="stream")
    position: int
    time_us: int
    event: E


async def challenges(
    db: Queryable,
    *,
    search: str | None = None,
    owner: str | None = None,
    after: str | None = None,
    limit: int,
) -> list[Listed[catalog.ChallengePublished]]:
    """Latest versions, by slug. Each word of `search` must be in the slug or the title, in any case."""
    documents = await _listings(db, "challenge", owner, after, limit, search or "")
    return [msgspec.json.decode(each, type=Listed[catalog.ChallengePublished]) for each in documents]


async def skills(
    db: Queryable, *, owner: str | None = None, after: str | None = None, limit: int
) -> list[Listed[catalog.SkillPublished]]:
    """Latest versions, by OWNER/NAME, which is also the form of `after`."""
    documents = await _listings(db, "skill", owner, after, limit)
    return [msgspec.json.decode(each, type=Listed[catalog.SkillPublished]) for each in documents]


async def harnesses(
    db: Queryable, *, owner: str | None = None, after: str | None = None, limit: int
) -> list[Listed[catalog.HarnessPublished]]:
    """As `skills`."""
    documents = await _listings(db, "harness", owner, after, limit)
    return [msgspec.json.decode(each, type=Listed[catalog.HarnessPublished]) for each in documents]


async def environments(
    db: Queryable, *, after: str | None = None, limit: int
) -> list[Listed[catalog.EnvironmentDefined]]:
    """By name."""
    documents = await _listings(db, "environment", None, after, limit)
    return [msgspec.json.decode(each, type=Listed[catalog.EnvironmentDefined]) for each in documents]


async def bindings(
    db: Queryable, environment: str
) -> list[tuple[catalog.ChallengePublished, catalog.EnvironmentBound]]:
    """The challenges that are bound to it now, by slug."""
    rows = await db.fetch(
        "SELECT challenge.document, binding.document FROM catalog.listings binding"
        " JOIN catalog.listings challenge ON challenge.kind = 'challenge' AND challenge.stream = binding.key"
        " WHERE binding.kind = 'binding' AND binding.owner = $1 ORDER BY challenge.key",
        environment,
    )
    found = (
        (
            msgspec.json.decode(challenge, type=Listed[catalog.ChallengePublished]).event,
            msgspec.json.decode(binding, type=Listed[catalog.EnvironmentBound]).event,
        )
        for challenge, binding in rows
    )
    return [(challenge, binding) for challenge, binding in found if binding.enabled]


async def submissions(
    db: Queryable, *, owner: str | None = None, before: int | None = None, limit: int
) -> list[Listed[catalog.Submitted]]:
    """Newest first. `before` is a position."""
    condition, values = matching(owner=owner)
    rows = await db.fetch(
        f"SELECT document FROM catalog.submissions WHERE {condition} AND position < $1"
        " ORDER BY position DESC LIMIT $2",
        END_OF_LOG if before is None else before,
        limit,
        *values,
    )
    return [msgspec.json.decode(row[0], type=Listed[catalog.Submitted]) for row in rows]


async def suite_runs(
    db: Queryable, *, before: int | None = None, limit: int
) -> list[Listed[SuiteRunStarted]]:
    """Newest first. `before` is a position."""
    documents = await _listings(
        db, "suite_run", None, None if before is None else newest_first(before), limit
    )
    return [msgspec.json.decode(each, type=Listed[SuiteRunStarted]) for each in documents]


async def _listings(
    db: Queryable, kind: str, owner: str | None, after: str | None, limit: int, search: str = ""
) -> list[bytes]:
    condition, values = matching(kind=kind, owner=owner)
    wanted = f"unnest(${len(values) + 3}::text[]) word"
    rows = await db.fetch(
        f"SELECT document FROM catalog.listings WHERE {condition} AND key > $1"
        f" AND NOT EXISTS (SELECT FROM {wanted} WHERE strpos(words, word) = 0) ORDER BY key LIMIT $2",
        as_key(after or ""),
        limit,
        *values,
        as_key(search.casefold()).split(),
    )
    return [row[0] for row in rows]
