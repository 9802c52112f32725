"""Everything that can happen to an episode.

An event holds facts, never text from a case, a model or a program: that is the event's content, a
blob stored beside it. Steps and calls are numbered as `layout.Layout` describes.
"""

from typing import Literal

from msgspec import Struct

from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.generation import GenerationSettings, Usage
from runstone.engine.domain.verdict import VerdictKind
from runstone.sandbox.python.profile import Status

Runner = Literal["platform", "own_machine"]
StopReason = Literal["unscored_steps", "provider_failure", "deadline", "lost_connection", "worker_failure"]


class Event(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class ChallengeRef(Struct, frozen=True):
    id: str
    slug: str
    owner: str
    version: int
    digest: str
    cases_digest: str


class SkillRef(Struct, frozen=True):
    id: str
    name: str
    version: int
    digest: str


class EpisodeSpec(Struct, frozen=True, omit_defaults=True):
    """What an episode runs, fixed when it is created. `runner` is who calls the model."""

    owner: str
    challenge: ChallengeRef
    model: str
    runner: Runner
    environment: Environment
    judge: str
    scoring: Scoring
    repeats: int
    deadline_seconds: int
    settings: GenerationSettings = GenerationSettings()
    skill: SkillRef | None = None
    rejudges: str | None = None


class Totals(Struct, frozen=True):
    """`points` is the sum over `units`: the scored steps, or under task scoring the decided tasks."""

    passed: int
    failed: int
    unscored: int
    points: int
    units: int
    input_tokens: int
    output_tokens: int
    cost_nanodollars: int | None


class Created(Event, frozen=True):
    """`task_sizes` is (cases in a task, how many such tasks in a row). Content: a rejudging's judge."""

    spec: EpisodeSpec
    task_sizes: tuple[tuple[int, int], ...]


class AttemptStarted(Event, frozen=True):
    """A worker took the episode. From here on, results of earlier attempts are refused."""

    attempt: int
    worker: str


class AttemptReleased(Event, frozen=True):
    """The worker handed the episode back in good order."""

    attempt: int


class TaskClaimed(Event, frozen=True):
    call: int
    expires_us: int


class ClaimsReleased(Event, frozen=True):
    pass


class StepStarted(Event, frozen=True):
    step: int
    case_id: str
    private: bool


class ModelResponded(Event, frozen=True):
    """`claim` is the version of the claim that an own-machine runner answered. Content: an Exchange."""

    call: int
    private: bool
    usage: Usage
    claim: int | None = None
    copied: bool = False


class ModelFailed(Event, frozen=True):
    call: int
    private: bool
    code: str
    latency_ms: int


class SandboxResult(Event, frozen=True):
    """Content: the Outcome."""

    step: int
    private: bool
    status: Status
    duration_ms: int


class CheckerResult(Event, frozen=True):
    """Content: the Outcome of the owner's checker."""

    step: int
    private: bool
    status: Status
    duration_ms: int


class JudgeResponded(Event, frozen=True):
    """One reply of a judge model, valid or not. Content: an Exchange."""

    step: int
    private: bool
    model: str
    usage: Usage


class Judged(Event, frozen=True):
    """`answered_at` and `executed_at` are versions in this stream.

    Content: the Verdict, if it has reasons or is private.
    """

    step: int
    case_id: str
    private: bool
    kind: VerdictKind
    points: int
    sandbox_status: Status | None = None
    answered_at: int = 0
    executed_at: int = 0


class StepFailed(Event, frozen=True):
    """The step has no score. Content: the message."""

    step: int
    case_id: str
    private: bool
    code: str
    answered_at: int = 0
    executed_at: int = 0


class Completed(Event, frozen=True):
    """For each task, summed over repeats: its points, and how often all its cases passed."""

    totals: Totals
    task_points: tuple[int, ...]
    task_passes: tuple[int, ...]


class Failed(Event, frozen=True):
    totals: Totals
    stop_reason: StopReason
    message: str


class Resumed(Event, frozen=True):
    by: str


class Cancelled(Event, frozen=True):
    totals: Totals
    by: str
    force: bool


class Disqualified(Event, frozen=True):
    by: str
    reason: str


StepEvent = StepStarted | SandboxResult | CheckerResult | JudgeResponded | Judged | StepFailed
CallEvent = ModelResponded | ModelFailed
# What a worker reports. These alone can be private.
Result = StepEvent | CallEvent
Ending = Completed | Failed | Cancelled
