"""The names that run history can be filtered by, and which of them a part of one means."""

import contextlib

from runstone.api.paging import MAX_LIMIT
from runstone.api.platform import Platform
from runstone.engine.errors import Unavailable
from runstone.projections.catalog import queries as catalog
from runstone.projections.history import queries as history


async def known_names(platform: Platform) -> dict[str, list[str]]:
    """By filter. Any further names still work when given in full."""
    # Suggestions that are out of date are no reason to hold run history back.
    with contextlib.suppress(Unavailable):
        await platform.projector.caught_up("catalog", "history")
    return {
        "challenge": [each.event.slug for each in await catalog.challenges(platform.pool, limit=MAX_LIMIT)],
        "model": await history.names(platform.pool, "model", MAX_LIMIT),
        "owner": await history.names(platform.pool, "owner", MAX_LIMIT),
    }


def meant_by(given: str, names: list[str]) -> list[str]:
    """The name itself, or else those that hold it in any letter case."""
    return [given] if given in names else [name for name in names if given.casefold() in name.casefold()]
