"""An episode after one of its events, as the Replay tab and an auditor's `--at` both show it."""

from msgspec import Struct

from runstone.engine.domain.episode.lifecycle import EpisodeStatus
from runstone.engine.domain.episode.state import EpisodeState

# By phase.
PHASE_NAMES = ("pending", "started", "unscored", "failed", "passed")


class Snapshot(Struct, frozen=True):
    """`steps` counts them by phase. A step whose events the reader may not see is pending."""

    version: int
    status: EpisodeStatus
    attempt: int
    steps: dict[str, int]
    score: float | None


def snapshot(state: EpisodeState, version: int, final_score: float | None) -> Snapshot:
    steps = {name: state.phases.count(phase) for phase, name in reversed(list(enumerate(PHASE_NAMES)))}
    return Snapshot(
        version, state.status, state.attempt, steps, final_score if state.status == "completed" else None
    )
