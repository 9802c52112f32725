"""What the ranking needs to know of an episode beyond the batch in hand, read back from its stream."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.rules import tallied
from runstone.engine.domain.episode.state import EpisodeState, evolve, initial_state
from runstone.engine.domain.events import released, wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.v2 import RANKED_EVENTS
from runstone.engine.log.database import Connection
from runstone.engine.log.store import PAGE_EVENTS, decode_rows

_COLUMNS = "position, time_us, stream, version, type, body"


async def earlier_events(connection: Connection, batch: Sequence[Recorded]) -> list[Recorded]:
    """The ranked events that come before the batch in its episodes' streams."""
    first_seen = {recorded.stream: recorded.version for recorded in reversed(batch)}
    if not (begun := [(stream, version) for stream, version in first_seen.items() if version > 1]):
        return []
    rows = await connection.fetch(
        f"SELECT {_COLUMNS} FROM unnest($1::text[], $2::integer[]) AS begun (name, before), LATERAL"
        " (SELECT * FROM events WHERE stream = name AND version < before AND type = ANY($3::text[])"
        " OFFSET 0) e ORDER BY position",
        *zip(*begun, strict=True),
        wire.wire_types(*RANKED_EVENTS),
    )
    return decode_rows(rows)


async def with_released_tallies(connection: Connection, history: Sequence[Recorded]) -> list[Recorded]:
    """The first release recorded no tally for a stopped episode, so it is worked out from the steps."""
    completed = []
    for recorded in history:
        if isinstance(recorded.event, released.Stop1):
            state = await _state_before(connection, recorded)
            completed.append(replace(recorded, event=tallied(state, landing=False)))
        completed.append(recorded)
    return completed


async def _state_before(connection: Connection, ending: Recorded) -> EpisodeState:
    for start in range(1, ending.version, PAGE_EVENTS):
        rows = await connection.fetch(
            f"SELECT {_COLUMNS} FROM events WHERE stream = $1 AND version >= $2 AND version < $3"
            " ORDER BY version",
            ending.stream,
            start,
            min(start + PAGE_EVENTS, ending.version),
        )
        for recorded in decode_rows(rows):
            if isinstance(recorded.event, events.Created):
                state = initial_state(recorded.event, recorded.time_us)
            else:
                evolve(state, recorded.event, recorded.time_us)
    return state
