"""All of an episode's verdicts, straight from the log."""

from collections.abc import AsyncIterator

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.domain.privacy import Access
from runstone.engine.log.store import PAGE_EVENTS

_JUDGED = wire.wire_types(events.Judged)


async def seen_verdicts(platform: Platform, access: Access) -> AsyncIterator[events.Judged]:
    """Those that the reader may know of, less any that landed late. Their points may still be private."""
    last = access.summary.ended_at or access.summary.version
    for after in range(0, last, PAGE_EVENTS):
        rows = await platform.pool.fetch(
            "SELECT type, body FROM events"
            " WHERE stream = $1 AND version > $2 AND version <= $3 AND type = ANY($4)",
            access.summary.id,
            after,
            min(after + PAGE_EVENTS, last),
            _JUDGED,
        )
        for row in rows:
            if isinstance(event := wire.decode(*row), events.Judged) and access.sees_at_all(event):
                yield event
