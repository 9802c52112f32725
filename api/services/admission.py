"""Letting new episodes in: their owner's limits, their first events and their jobs, in one commit."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping

from runstone.api.platform import Platform
from runstone.api.services import usage
from runstone.engine.domain import events
from runstone.engine.errors import LimitReached
from runstone.engine.log.appending import Append, Conflict, Head, NewEvent, write
from runstone.engine.log.database import Connection
from runstone.engine.worker import holds
from runstone.engine.worker.jobs import enqueue

Preparation = Callable[[Connection], Awaitable[None]]


async def admit(
    platform: Platform, owner: str, streams: Mapping[str, NewEvent], prepare: Preparation | None = None
) -> None:
    """Opens all the streams or none. Where an earlier try has opened them, it does nothing.

    `prepare` writes whatever else belongs in that commit.
    """
    # One connection at most waits on each user's lock in the database.
    async with platform.admissions.of(owner):
        with contextlib.suppress(Conflict):
            try:
                await _commit(platform, owner, streams, prepare)
            except LimitReached:
                await platform.projector.caught_up("history")
                if not await platform.log.read_stream(next(iter(streams)), limit=1):
                    await _commit(platform, owner, streams, prepare)


async def _commit(
    platform: Platform, owner: str, streams: Mapping[str, NewEvent], prepare: Preparation | None
) -> None:
    specs = {
        stream: event.spec for stream, (event, _) in streams.items() if isinstance(event, events.Created)
    }
    appends = [Append(Head(stream), [entry]) for stream, entry in streams.items()]
    async with platform.log.transaction() as connection:
        await connection.execute("SELECT pg_advisory_xact_lock(1, hashtext($1))", owner)
        already = await usage.require_room(connection, platform.settings.limits, owner, episodes=len(specs))
        for ahead, (episode_id, spec) in enumerate(specs.items(), already):
            if platform.holder:
                await holds.take(connection, episode_id, platform.holder)
            # An own-machine run needs no worker until its first answer.
            if spec.runner == "platform" or spec.rejudges:
                await enqueue(connection, episode_id, spec, ahead=ahead)
        if prepare:
            await prepare(connection)
        if min(await write(connection, appends)) < 0:
            raise Conflict(appends[0].after.stream)
