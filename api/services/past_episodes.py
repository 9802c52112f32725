"""An episode as a board knew it at some position of the log."""

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.episode.summary import Summary, begin, fold
from runstone.engine.domain.events import wire
from runstone.engine.log.store import PAGE_EVENTS

_MILESTONES = wire.wire_types(
    *(events.AttemptStarted, events.TaskClaimed, events.Resumed, events.Disqualified),
    *(events.Tallied, events.Completed, events.Failed, events.Cancelled),
)


async def as_it_was(platform: Platform, now: Summary, position: int) -> Summary:
    """As of its last start, ending or disqualification by then.

    Anything finer would let a reader step through the positions, and so time each private step.
    """
    (latest,) = (await platform.log.read_versions(now.id, [now.version], content=False)).values()
    if latest.position <= position:
        return now
    milestones = await platform.log.read_stream(now.id, types=_MILESTONES)
    version = max((row.version for row in milestones if row.position <= position), default=1)
    (opening,) = await platform.log.read_stream(now.id, limit=1)
    recorded = opening.decoded()
    assert isinstance(recorded.event, events.Created)
    summary = begin(recorded, recorded.event)
    for after in range(1, version, PAGE_EVENTS):
        for row in await platform.log.read_stream(
            now.id, after=after, limit=min(PAGE_EVENTS, version - after)
        ):
            fold(summary, row.decoded())
    return summary
