"""One episode as an auditor reads it: its events in order, and its state after one of them."""

from msgspec import Struct
from msgspec.structs import asdict

from runstone.engine.audit.episode import EpisodeReplay
from runstone.engine.audit.records import EventLine
from runstone.engine.domain.episode.snapshot import Snapshot, snapshot
from runstone.engine.domain.events import Event


class Moment(Struct, frozen=True):
    """`time_us` and `event` are None where it is sealed."""

    version: int
    position: int
    time_us: int | None
    type: str
    event: Event | None


class AuditedSnapshot(Snapshot, frozen=True):
    sealed_events: int
    provenance_level: str


class Timeline(Struct):
    episode: str
    moments: list[Moment]
    state: AuditedSnapshot | None = None

    def add(self, line: EventLine, event: Event | None) -> None:
        name = line.type.partition("/")[0]
        self.moments.append(Moment(line.version, line.position, line.time_us or None, name, event))

    def stop_at(self, replay: EpisodeReplay) -> None:
        shown, state = replay.as_published(), replay.state
        # With no state, the history broke earlier, and its steps cannot be told.
        seen = (
            snapshot(state, shown.version, shown.score)
            if state
            else Snapshot(shown.version, replay.summary.status, 0, {}, shown.score)
        )
        self.state = AuditedSnapshot(
            **asdict(seen), sealed_events=replay.sealed, provenance_level=shown.provenance_level
        )
