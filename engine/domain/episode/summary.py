"""An episode as run history shows it: a fold whose size does not depend on the number of steps."""

from functools import lru_cache

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import case_count
from runstone.engine.domain.episode.scoring import as_score, mean
from runstone.engine.domain.episode.state import OPEN_STATUSES, EpisodeStatus
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.generation import Usage


class Spending(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_nanodollars: int | None = None

    def add(self, usage: Usage | events.Totals, times: int = 1) -> None:
        self.input_tokens += (usage.input_tokens or 0) * times
        self.output_tokens += (usage.output_tokens or 0) * times
        if usage.cost_nanodollars is not None:
            self.cost_nanodollars = (self.cost_nanodollars or 0) + usage.cost_nanodollars * times


class Summary(Struct, array_like=True, gc=False):
    """Verdicts are counted by kind, and private ones apart, since not every reader may see those."""

    id: str
    position: int
    spec: events.EpisodeSpec
    total: int
    created_us: int
    opened_us: int
    public_verdicts: dict[str, int]
    private_verdicts: dict[str, int]
    model_spending: Spending
    judge_spending: Spending
    version: int = 1
    status: EpisodeStatus = "queued"
    started_us: int | None = None
    ended_us: int | None = None
    failed_steps: int = 0
    score: float | None = None
    stop_reason: str | None = None
    stop_message: str | None = None
    disqualified_for: str | None = None
    attempt_is_live: bool = False
    # Whether a call may have been in flight, and so never recorded, when an attempt ended.
    interrupted: bool = False
    # The version of the latest `resumed`. Steps that failed before it are open again.
    resumed_at: int = 0

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES


def begin(recorded: Recorded, created: events.Created) -> Summary:
    total = case_count(created.task_sizes) * created.spec.repeats
    time_us = recorded.time_us
    return Summary(
        recorded.stream,
        recorded.position,
        created.spec,
        total,
        time_us,
        time_us,
        {},
        {},
        Spending(),
        Spending(),
    )


def fold(summary: Summary, recorded: Recorded) -> None:
    summary.version = recorded.version
    match event := recorded.event:
        case events.StepStarted() | events.SandboxResult():
            pass  # Common enough to be worth sparing them the cases below.
        case events.Judged():
            verdicts = summary.private_verdicts if event.private else summary.public_verdicts
            verdicts[event.kind] = verdicts.get(event.kind, 0) + 1
        case events.ModelResponded():
            if not event.copied:
                summary.model_spending.add(event.usage)
        case events.JudgeResponded():
            summary.judge_spending.add(event.usage)
        case events.StepFailed():
            summary.failed_steps += 1
        case events.AttemptStarted():
            summary.interrupted |= summary.attempt_is_live
            summary.attempt_is_live = True
            _start(summary, recorded)
        case events.TaskClaimed():
            _start(summary, recorded)
        case events.AttemptReleased():
            summary.attempt_is_live, summary.interrupted = False, True
        case events.Completed():
            summary.score = _score(event.totals.points, event.totals.units)
            _end(summary, recorded, "completed")
        case events.Failed():
            summary.stop_reason, summary.stop_message = event.stop_reason, event.message
            summary.interrupted |= summary.attempt_is_live and event.stop_reason != "unscored_steps"
            _end(summary, recorded, "failed")
        case events.Cancelled():
            summary.stop_reason, summary.stop_message = "cancelled", f"Cancelled by {event.by}."
            summary.interrupted |= summary.attempt_is_live
            _end(summary, recorded, "cancelled")
        case events.Resumed():
            summary.status, summary.opened_us, summary.failed_steps = "queued", recorded.time_us, 0
            summary.ended_us = summary.stop_reason = summary.stop_message = None
            summary.resumed_at = recorded.version
        case events.Disqualified():
            summary.disqualified_for = event.reason


@lru_cache(maxsize=1024)
def _score(points: int, units: int) -> float:
    """Remembered, because exact fractions cost more than the rest of a small episode's fold."""
    return as_score(mean(events.Totals(0, 0, 0, points, units, 0, 0, None)))


def _start(summary: Summary, recorded: Recorded) -> None:
    summary.status = "running"
    summary.started_us = summary.started_us or recorded.time_us


def _end(summary: Summary, recorded: Recorded, status: EpisodeStatus) -> None:
    summary.status, summary.ended_us, summary.attempt_is_live = status, recorded.time_us, False
