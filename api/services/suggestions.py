"""The names that there are, and which of them someone meant."""

import contextlib
from typing import assert_never

from runstone.api.paging import MAX_LIMIT
from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.authoring.problems import closest
from runstone.engine.errors import NamedKind, Unavailable, UnknownName
from runstone.engine.log.database import OUTAGES
from runstone.projections.catalog import queries as catalog
from runstone.projections.history import queries as history

NAMES_SUGGESTED = 3


async def filter_names(platform: Platform) -> dict[str, list[str]]:
    """For each filter of run history. Any further names still work when given in full."""
    # Suggestions that are out of date are no reason to hold run history back.
    with contextlib.suppress(Unavailable):
        await platform.projector.caught_up("catalog", "history")
    return {
        "challenge": await _slugs(platform),
        "model": await history.names(platform.pool, "model", MAX_LIMIT),
        "owner": await history.names(platform.pool, "owner", MAX_LIMIT),
    }


def meant_by(given: str, names: list[str]) -> list[str]:
    """The name itself, or else those that hold it in any letter case."""
    return [given] if given in names else [name for name in names if given.casefold() in name.casefold()]


async def add_suggestion(platform: Platform, caller: Caller, unknown: UnknownName) -> None:
    """From the names that the caller could list."""
    with contextlib.suppress(Unavailable, *OUTAGES):
        await platform.projector.caught_up("catalog")
        names = await _names(platform, caller, unknown.kind)
        given = unknown.name.partition("@")[0].removeprefix(f"{caller.user}/")
        meant = meant_by(given, names) if given else []
        if meant := meant[:NAMES_SUGGESTED] or list(filter(None, [closest(given.casefold(), names)])):
            unknown.message += f" Did you mean {' or '.join(map(repr, meant))}?"


async def _names(platform: Platform, caller: Caller, kind: NamedKind) -> list[str]:
    pool, own = platform.pool, f"{caller.user}/"
    match kind:
        case "challenge" | "environment" if not caller.has("read:challenges"):
            return []
        case "challenge":
            return await _slugs(platform)
        case "environment":
            return [each.event.name for each in await catalog.environments(pool, limit=MAX_LIMIT)]
        case "skill" | "harness":
            owner = None if caller.has("read:episodes") else caller.user
            listed = await (catalog.skills if kind == "skill" else catalog.harnesses)(
                pool, owner=owner, limit=MAX_LIMIT
            )
            return [f"{each.event.owner}/{each.event.name}".removeprefix(own) for each in listed]
        case _:
            assert_never(kind)


async def _slugs(platform: Platform) -> list[str]:
    return [each.event.slug for each in await catalog.challenges(platform.pool, limit=MAX_LIMIT)]
