"""All of an episode's verdicts, straight from the log."""

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.domain.privacy import Access
from runstone.engine.log.store import PAGE_EVENTS

_JUDGED = wire.wire_types(events.Judged)


async def seen_verdicts(platform: Platform, access: Access) -> list[events.Judged]:
    """Those that the reader may know of, less any that landed late. Their points may still be private."""
    found: list[events.Event] = []
    summary, after = access.summary, 0
    while page := await platform.log.read_stream(summary.id, after=after, limit=PAGE_EVENTS, types=_JUDGED):
        found += (row.decoded().event for row in page if row.version <= (summary.ended_at or summary.version))
        after = page[-1].version
    return [event for event in found if isinstance(event, events.Judged) and access.sees_at_all(event)]
