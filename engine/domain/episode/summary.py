"""An episode as run history shows it: a fold whose size does not depend on the number of steps."""

from functools import lru_cache
from typing import assert_never, cast

from msgspec import Struct
from msgspec.structs import astuple

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import case_count
from runstone.engine.domain.episode.lifecycle import Lifecycle, advance
from runstone.engine.domain.episode.scoring import as_score, mean
from runstone.engine.domain.events.wire import Recorded


class Settled(Struct, array_like=True, gc=False):
    """Verdicts by kind and failures by code, with private ones apart: not every reader may see those."""

    public: dict[str, int] = {}
    private: dict[str, int] = {}
    public_failures: dict[str, int] = {}
    private_failures: dict[str, int] = {}

    @property
    def failed(self) -> int:
        return sum(self.public_failures.values()) + sum(self.private_failures.values())

    def copy(self) -> "Settled":
        return Settled(*map(dict, astuple(self)))


class Summary(Lifecycle, kw_only=True):
    """What lands after an ending is late: it counts for the board and as spending, and changes nothing else.

    `settled` is therefore as of the ending, and `with_late` replaces it if the episode is resumed.
    """

    id: str
    position: int
    total: int
    created_us: int
    settled: Settled
    with_late: Settled | None = None
    started_us: int | None = None
    ended_us: int | None = None
    # Time at work, without the waits to start or to be resumed, and when the present stretch of it began.
    worked_us: int = 0
    working_since_us: int | None = None
    score: float | None = None
    stop_reason: str | None = None
    stop_message: str | None = None
    disqualified_for: str | None = None
    # Whether a call may have been in flight, and so is missing from the trace, when an attempt ended.
    interrupted: bool = False
    # Versions, or 0. Steps that failed before the latest `resumed` are open again.
    resumed_at: int = 0
    ended_at: int = 0
    disqualified_at: int = 0
    # As of its latest tally.
    tallied_us: int = 0
    unjudged: int = 0

    @property
    def shown_version(self) -> int:
        """That of the last event which is not late."""
        return self.disqualified_at or self.ended_at or self.version

    def is_late(self, version: int) -> bool:
        return 0 < self.ended_at < version != self.disqualified_at


def begin(recorded: Recorded, created: events.Created) -> Summary:
    return Summary(
        id=recorded.stream,
        position=recorded.position,
        spec=created.spec,
        total=case_count(created.task_sizes) * created.spec.repeats,
        created_us=recorded.time_us,
        opened_us=recorded.time_us,
        settled=Settled(),
    )


def fold(summary: Summary, recorded: Recorded) -> None:
    summary.version = recorded.version
    match event := cast("events.EpisodeEvent", recorded.event):
        case events.StepStarted() | events.SandboxResult():
            pass  # Common enough to be worth sparing them the cases below.
        case events.Judged():
            settled = summary.with_late or summary.settled
            verdicts = settled.private if event.private else settled.public
            verdicts[event.kind] = verdicts.get(event.kind, 0) + 1
        case events.ModelResponded() | events.TrialAdvanced() | events.JudgeResponded() | events.TokensLost():
            advance(summary, event, recorded.time_us)
        case events.StepFailed():
            settled = summary.with_late or summary.settled
            failures = settled.private_failures if event.private else settled.public_failures
            failures[event.code] = failures.get(event.code, 0) + 1
        case events.Created() | events.ModelFailed() | events.CheckerResult():
            pass
        case _:
            _fold_whole(summary, event, recorded)
            advance(summary, event, recorded.time_us)


def _fold_whole(summary: Summary, event: events.Transition, recorded: Recorded) -> None:
    """`summary` has its status from before the event."""
    match event:
        case events.AttemptStarted() | events.TaskClaimed():
            summary.interrupted |= summary.attempt_is_live and isinstance(event, events.AttemptStarted)
            summary.started_us = summary.started_us or recorded.time_us
            if summary.status == "queued":
                summary.working_since_us = recorded.time_us
        case events.Tallied():
            summary.tallied_us, summary.unjudged = recorded.time_us, event.tally.unjudged
        case events.Completed():
            summary.score = _score(event.totals.points, event.totals.units) if event.totals.units else None
            _end(summary, recorded)
        case events.AttemptReleased():
            summary.interrupted |= not event.idle
        case events.Failed():
            _stop(summary, recorded, event.stop_reason, event.message)
        case events.Cancelled():
            _stop(summary, recorded, "cancelled", f"Cancelled by {event.by}.")
        case events.Resumed():
            summary.settled, summary.with_late = summary.with_late or summary.settled, None
            summary.settled.public_failures, summary.settled.private_failures = {}, {}
            summary.resumed_at, summary.ended_at = recorded.version, 0
            summary.ended_us = summary.stop_reason = summary.stop_message = None
        case events.Disqualified():
            summary.disqualified_for, summary.disqualified_at = event.reason, recorded.version
        case events.ClaimsReleased() | events.TimeQueued() | events.LandingForced():
            pass
        case _:
            assert_never(event)


def _stop(summary: Summary, recorded: Recorded, reason: str, message: str) -> None:
    summary.stop_reason, summary.stop_message = reason, message
    _end(summary, recorded)
    summary.interrupted |= reason in ("interrupted", "worker_failure")
    summary.interrupted |= summary.attempt_is_live and reason != "unscored_steps"
    summary.with_late = summary.settled.copy()


def _end(summary: Summary, recorded: Recorded) -> None:
    summary.ended_us, summary.ended_at = recorded.time_us, recorded.version
    if summary.working_since_us is not None:
        summary.worked_us += recorded.time_us - summary.working_since_us
        summary.working_since_us = None


@lru_cache(maxsize=1024)
def _score(points: int, units: int) -> float:
    """Remembered, because exact fractions cost more than the rest of a small episode's fold."""
    return as_score(mean(events.Totals(0, 0, 0, points, units, 0, 0, None)))
