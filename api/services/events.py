"""An episode's events, as a list and as they happen."""

import asyncio
from collections.abc import AsyncIterator

from runstone.api.paging import MAX_LIMIT, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import read_episode
from runstone.api.views.common import Page, as_time
from runstone.api.views.steps import EpisodeEvent
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.privacy import Access

HEARTBEAT_SECONDS = 10
# Events gather this long between two sends, so that many watchers cost a fast episode little.
GATHER_SECONDS = 0.05
# Reads that one page may spend on looking past events which its reader may not see.
READS_PER_PAGE = 20


async def list_(
    platform: Platform,
    caller: Caller,
    episode_id: str,
    *,
    limit: int,
    cursor: str | None = None,
    type_: str | None = None,
    late: bool = False,
) -> Page[EpisodeEvent]:
    """`late` adds what landed after a stopped episode had ended."""
    access = await read_episode(platform, caller, episode_id)
    after, size, last = (
        number_in(cursor) or 0,
        page_size(limit),
        access.summary.version if late else access.summary.shown_version,
    )
    types = [each for each in wire.WIRE_TYPES.values() if each.partition("/")[0] == type_] if type_ else None
    items: list[EpisodeEvent] = []
    for _ in range(READS_PER_PAGE):
        if after >= last:
            break
        stride = size if access.sees_everything else MAX_LIMIT
        rows = await platform.log.read_stream(episode_id, after=after, limit=stride, types=types)
        for row in rows:
            if row.version <= last and (event := _as_seen(access, row.decoded(), late=late)):
                items.append(event)
                if len(items) == size:
                    return Page(items, str(row.version) if row.version < last else None)
        after = rows[-1].version if len(rows) == stride else last
    return Page(items, str(after) if after < last else None)


async def follow(
    platform: Platform, caller: Caller, episode_id: str, after: int
) -> AsyncIterator[list[EpisodeEvent]]:
    """Batches of events until the episode has ended. An empty batch is a heartbeat."""
    with platform.feed.watch(episode_id) as watch:
        while not platform.closing:
            access = await read_episode(platform, caller, episode_id)
            last = access.summary.shown_version
            while after < last:
                rows = await platform.log.read_stream(
                    episode_id, after=after, limit=min(MAX_LIMIT, last - after)
                )
                after = rows[-1].version
                yield [event for row in rows if (event := _as_seen(access, row.decoded()))]
            if not access.summary.is_open:
                return
            await asyncio.sleep(GATHER_SECONDS)
            if not await platform.wait_for_event(watch, last, HEARTBEAT_SECONDS):
                yield []


def _as_seen(access: Access, recorded: Recorded, *, late: bool = False) -> EpisodeEvent | None:
    event = recorded.event
    if (access.summary.is_late(recorded.version) and not late) or (facts := access.facts_of(event)) is None:
        return None
    if isinstance(event, events.Result) and not access.sees_whole(event):
        # Its place and time would say how long a private step took.
        return EpisodeEvent(recorded.version, wire.name_of(event), facts)
    return EpisodeEvent(
        recorded.version, wire.name_of(event), facts, recorded.position, as_time(recorded.time_us)
    )
