"""Everything that can happen to an episode.

An event holds facts, never text from a case, a model or a program: that is the event's content, a
blob stored beside it. A draw is one task in one repeat, and `episode/layout.py` numbers draws and steps.

These shapes are stored for good. One may gain a field whose default means what its absence meant. Any other
change is a new wire type in `registry.py`, and the old shape moves to `released.py`.
"""

from typing import Literal

from msgspec import Struct, field

from runstone.engine.domain.events.figures import Tally as Tally
from runstone.engine.domain.events.figures import Totals as Totals
from runstone.engine.domain.events.spec import ChallengeRef as ChallengeRef
from runstone.engine.domain.events.spec import EpisodeSpec as EpisodeSpec
from runstone.engine.domain.events.spec import HarnessRef as HarnessRef
from runstone.engine.domain.events.spec import Regrade as Regrade
from runstone.engine.domain.events.spec import RunnerKind as RunnerKind
from runstone.engine.domain.events.spec import SkillRef as SkillRef
from runstone.engine.domain.events.spec import Subset as Subset
from runstone.engine.domain.generation import Usage
from runstone.engine.domain.verdict import VerdictKind
from runstone.sandbox.python.profile import ExecutionStatus
from runstone.sandbox.workspace.task import TaskImages

StopReason = Literal[
    "unscored_steps",
    "provider_failure",
    "cost_limit",
    "token_limit",
    "deadline",
    "lost_connection",
    "interrupted",
    "regrade_stopped",
    "erased",
    "worker_failure",
]
# A setting that can end a reply early: a limit on its length, or a stop string.
Cutoff = Literal["length", "stop"]
# The last three are a harness's alone.
WorkEnding = Literal[
    "finished",
    "turn_limit",
    "token_limit",
    "time_limit",
    "context_full",
    "stopped",
    "crashed",
    "no_answer_file",
    "wrong_protocol",
]


class Event(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Created(Event, frozen=True):
    """`task_sizes` is (cases in a task, how many such tasks in a row). `public_places` are a subset's.

    Content: a rejudging's judge, or else the places of a subset's private cases.
    """

    spec: EpisodeSpec
    task_sizes: tuple[tuple[int, int], ...]
    public_places: tuple[int, ...] = ()


class AttemptStarted(Event, frozen=True):
    """A worker took the episode. From here on, results of earlier attempts are refused."""

    attempt: int
    worker: str


class AttemptReleased(Event, frozen=True):
    """The worker handed the episode back in good order. If `idle`, it left nothing for another to do."""

    attempt: int
    idle: bool = False


class TimeQueued(Event, frozen=True):
    """This much of the attempt's time went on waiting for places, and does not count against the deadline."""

    milliseconds: int


class TaskClaimed(Event, frozen=True):
    draw: int = field(name="call")
    expires_us: int


class ClaimsReleased(Event, frozen=True):
    pass


class StepStarted(Event, frozen=True):
    step: int
    case_id: str
    private: bool


class TrialAdvanced(Event, frozen=True):
    """The draw's trial has a reply on record, so it counts from here on. `usage` is new since the last."""

    draw: int
    private: bool
    turns: int
    usage: Usage


class TrialCitation(Struct, frozen=True, omit_defaults=True):
    """A graded trial, by the hash of its last event, and how its work went.

    `worked_in` is the trial that holds the transcript: itself, or the one whose files it graded again.
    """

    hash: str
    images: TaskImages
    worked_in: str
    turns: int
    restores: int
    ending: WorkEnding
    diverged_at: int | None = None


class ModelResponded(Event, frozen=True):
    """`claim` is the version of the claim that an own-machine runner answered. Content: an Exchange.

    The `usage` of a `trial` is the sum of its calls, which `trial_advanced` has already counted.
    """

    draw: int = field(name="call")
    private: bool
    usage: Usage
    claim: int | None = None
    copied: bool = False
    trial: TrialCitation | None = None


class ModelFailed(Event, frozen=True):
    draw: int = field(name="call")
    private: bool
    code: str
    latency_ms: int


class TokensLost(Event, frozen=True):
    """A response that was paid for broke off. It counts against caps, but is no part of any answer."""

    private: bool
    usage: Usage


class SandboxResult(Event, frozen=True):
    """Content: the Outcome."""

    step: int
    private: bool
    status: ExecutionStatus
    duration_ms: int


class CheckerResult(Event, frozen=True):
    """Content: the Outcome of the owner's checker."""

    step: int
    private: bool
    status: ExecutionStatus
    duration_ms: int


class JudgeResponded(Event, frozen=True):
    """One reply of a judge model, valid or not. Content: an Exchange."""

    step: int
    private: bool
    model: str
    usage: Usage


class Judged(Event, frozen=True):
    """`answered_at` and `executed_at` are versions in this stream.

    Content: the Verdict.
    """

    step: int
    case_id: str
    private: bool
    kind: VerdictKind
    points: int
    sandbox_status: ExecutionStatus | None = None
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


class Tallied(Event, frozen=True):
    """Comes just before each ending. While `landing`, draws are still in flight, and another will follow."""

    tally: Tally
    private: bool
    landing: bool = False


class Completed(Event, frozen=True):
    """Every ending's `took_effect` holds the settings that cut a reply short, which choose its entry."""

    totals: Totals
    took_effect: tuple[Cutoff, ...] = ()


class Failed(Event, frozen=True):
    stop_reason: StopReason
    message: str
    took_effect: tuple[Cutoff, ...] = ()


class Cancelled(Event, frozen=True):
    by: str
    force: bool
    took_effect: tuple[Cutoff, ...] = ()


class LandingForced(Event, frozen=True):
    """A cancelled episode was cancelled again, by force, while its draws were still landing."""

    by: str


class Resumed(Event, frozen=True):
    """`max_cost_nanodollars` replaces the episode's cap, if it is given."""

    by: str
    max_cost_nanodollars: int | None = None


class Disqualified(Event, frozen=True):
    by: str
    reason: str


StepEvent = StepStarted | SandboxResult | CheckerResult | JudgeResponded | Judged | StepFailed
# What a worker reports about a step or a draw.
Result = StepEvent | ModelResponded | ModelFailed | TokensLost | TrialAdvanced
Ending = Completed | Failed | Cancelled
_Handover = AttemptStarted | AttemptReleased | TaskClaimed | ClaimsReleased
# What happens to the episode as a whole.
Transition = _Handover | TimeQueued | Tallied | Ending | LandingForced | Resumed | Disqualified
EpisodeEvent = Created | Result | Transition
