"""An episode as it stood after one of its events, folded from the events that the reader may see."""

from msgspec import Struct

from runstone.api.platform import Platform
from runstone.api.services import events as event_list
from runstone.api.services.reading import read_episode
from runstone.api.views.steps import EpisodeEvent
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.episode.snapshot import PHASE_NAMES, Snapshot, snapshot
from runstone.engine.domain.episode.state import EpisodeState, evolve, initial_state
from runstone.engine.domain.events import wire
from runstone.engine.domain.privacy import Access
from runstone.engine.log.store import PAGE_EVENTS

STEPS_SHOWN = 500
EVENTS_SHOWN = 10
# These are half of a stream, and change neither its status nor the phase of a step.
_UNREAD = wire.wire_types(
    events.ModelResponded, events.SandboxResult, events.CheckerResult, events.JudgeResponded
)


class Frame(Struct, frozen=True):
    """`phases` are those of the steps around the last to change. `events` lead up to the snapshot."""

    state: Snapshot
    phases: dict[int, str]
    events: list[EpisodeEvent]


async def at(platform: Platform, caller: Caller, episode_id: str, version: int) -> Frame:
    access = await read_episode(platform, caller, episode_id)
    version = min(version, access.summary.shown_version)
    state, last_step = await _fold(platform, access, min(version, access.summary.ended_at or version))
    first = last_step - last_step % STEPS_SHOWN
    recent = await event_list.list_(
        platform, caller, episode_id, limit=EVENTS_SHOWN, cursor=str(max(0, version - EVENTS_SHOWN))
    )
    return Frame(
        snapshot(state, version, access.summary.score),
        {n: PHASE_NAMES[phase] for n, phase in enumerate(state.phases[first : first + STEPS_SHOWN], first)},
        [event for event in recent.items if event.version <= version],
    )


async def _fold(platform: Platform, access: Access, version: int) -> tuple[EpisodeState, int]:
    stream = access.summary.id
    (opening,) = await platform.log.read_stream(stream, limit=1)
    created = opening.decoded().event
    assert isinstance(created, events.Created)
    state, last_step = initial_state(created, opening.time_us), 0
    for after in range(1, version, PAGE_EVENTS):
        rows = await platform.pool.fetch(
            "SELECT type, body, time_us FROM events"
            " WHERE stream = $1 AND version > $2 AND version <= $3 AND type <> ALL($4::text[])"
            " ORDER BY version",
            stream,
            after,
            min(after + PAGE_EVENTS, version),
            _UNREAD,
        )
        for wire_type, body, time_us in rows:
            event = wire.decode(wire_type, body)
            if access.sees_at_all(event):
                evolve(state, event, time_us)
                last_step = getattr(event, "step", last_step)
    return state, last_step
