"""One episode as an auditor reads it: its events in order, and its state after one of them."""

from msgspec import Struct

from runstone.engine.audit.episode import EpisodeReplay
from runstone.engine.audit.records import EventLine
from runstone.engine.domain.episode.state import PASSED, PENDING, STARTED, UNSCORED, WRONG
from runstone.engine.domain.events import Event

_PHASES = {"passed": PASSED, "failed": WRONG, "unscored": UNSCORED, "started": STARTED, "pending": PENDING}


class Moment(Struct, frozen=True):
    """`time_us` and `event` are None where it is sealed."""

    version: int
    position: int
    time_us: int | None
    type: str
    event: Event | None


class Snapshot(Struct, frozen=True):
    """A step whose events are sealed counts as pending."""

    version: int
    status: str
    attempt: int | None
    steps: dict[str, int]
    sealed_events: int
    score: float | None
    provenance_level: str


class Timeline(Struct):
    episode: str
    moments: list[Moment]
    state: Snapshot | None = None

    def add(self, line: EventLine, event: Event | None) -> None:
        name = line.type.partition("/")[0]
        self.moments.append(Moment(line.version, line.position, line.time_us or None, name, event))

    def stop_at(self, replay: EpisodeReplay) -> None:
        shown, state = replay.as_published(), replay.state
        self.state = Snapshot(
            version=shown.version,
            status=shown.status,
            attempt=state.attempt if state else None,
            steps={name: state.phases.count(phase) for name, phase in _PHASES.items()} if state else {},
            sealed_events=replay.sealed,
            score=shown.score,
            provenance_level=shown.provenance_level,
        )
