"""Erasing an event's content. Every hash still verifies, and the erasure is itself an event."""

import contextlib

from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased
from runstone.engine.errors import NotFound, WrongState
from runstone.engine.log.appending import Conflict, NewEvent
from runstone.engine.log.store import EventLog, head_of


async def erase_content(log: EventLog, erasure: BlobErased) -> BlobErased:
    """Returns the erasure that is on record, which is an earlier one if the content was erased before."""
    position = erasure.position
    row = await log.pool.fetchrow("SELECT content_commitment FROM events WHERE position = $1", position)
    if row is None:
        raise NotFound(f"The log has no event at position {position}.")
    if row[0] is None:
        raise WrongState(f"The event at position {position} has no content, and an event cannot be erased.")
    while True:
        stored = await log.read_stream(LOG_STREAM)
        history = (each.decoded().event for each in stored)
        earlier = [event for event in history if isinstance(event, BlobErased) and event.position == position]
        with contextlib.suppress(Conflict):
            async with log.transaction() as connection:
                if not earlier:
                    await log.append(head_of(LOG_STREAM, stored), [NewEvent(erasure)], on=connection)
                await connection.execute(
                    "UPDATE blobs SET salt = NULL, content = NULL WHERE position = $1", position
                )
            return earlier[0] if earlier else erasure
