"""Everything that can happen to a trial, which is one draw of an agent's, in a stream of its own.

Every event says whether the trial is private. These shapes are stored for good, as an episode's are.
"""

from msgspec import Struct

from runstone.engine.domain.events import Event, StopReason, WorkEnding
from runstone.engine.domain.generation import Message, Reply, Usage
from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.domain.verdict import Reward
from runstone.sandbox.workspace.task import TaskImages


class TrialOpened(Event, frozen=True):
    """A trial that `regrades` another does no work, and grades the files of that one."""

    episode: str
    draw: int
    private: bool
    regrades: str | None = None


class TrialTaken(Event, frozen=True):
    """A worker took the trial. From here on, results of earlier attempts are refused."""

    private: bool
    attempt: int
    worker: str


class TrialReleased(Event, frozen=True):
    """The worker handed the trial back. If `broken`, that is because its container died or did not start."""

    private: bool
    attempt: int
    broken: bool = False


class ImagesUsed(Event, frozen=True):
    private: bool
    images: TaskImages


class TurnTaken(Event, frozen=True):
    """A reply of the model's, with this many tool calls for Runstone to answer. Content: a Turn.

    A harness answers its own. `worked_ms` is how long it had worked by then.
    """

    private: bool
    usage: Usage
    calls: int
    worked_ms: int = 0


class TokensCounted(Event, frozen=True):
    """A harness had its provider count a request's tokens, which is no turn. Content: a RecordedCall."""

    private: bool


class HarnessEnded(Event, frozen=True):
    """Content: a HarnessOutput, which may quote the harness's source.

    After a restore, `diverged_at` is the first recorded turn that the harness did not ask for again.
    """

    private: bool
    worked_ms: int
    exit_code: int | None = None
    diverged_at: int | None = None


class AnswerLeft(Event, frozen=True):
    """The last event where the task has no workspace, and its own judge comes next. Content: the text."""

    private: bool


class CallAnswered(Event, frozen=True):
    """The next tool call of the latest turn has its result. Content: a CallResult."""

    private: bool
    duration_ms: int
    exit_code: int | None = None


class TrialRestored(Event, frozen=True):
    """A new container ran the recorded commands again, and this many gave another result than before."""

    private: bool
    commands: int
    differed: int


class TrialPaused(Event, frozen=True):
    """It waits, ungraded, until its episode is resumed. Content: why its step fails, where it does.

    `code` is that of the step's failure. `stop_reason` says that the episode cannot go on, in a
    `stop_message` that is fit to publish. With neither, the trial paused because its episode had stopped.
    """

    private: bool
    code: str | None = None
    stop_reason: StopReason | None = None
    stop_message: str = ""


class TrialResumed(Event, frozen=True):
    private: bool


class WorkEnded(Event, frozen=True):
    private: bool
    ending: WorkEnding


class FilesKept(Event, frozen=True):
    """Content: the Changes, as they stood before any test was in the container.

    Only if they are `complete` can they be graded again.
    """

    private: bool
    complete: bool


class TrialGraded(Event, frozen=True):
    """The last event. Content: the Grading less its changes, which quotes the tests and is never public."""

    private: bool
    reward: Reward
    duration_ms: int


_Handover = TrialTaken | TrialReleased | ImagesUsed | TrialRestored | TrialPaused | TrialResumed
_Work = TurnTaken | TokensCounted | CallAnswered | HarnessEnded | WorkEnded
TrialEvent = TrialOpened | _Handover | _Work | AnswerLeft | FilesKept | TrialGraded


class Turn(Struct, frozen=True, omit_defaults=True):
    """`sent` are the request's messages that are on record nowhere else, so no turn repeats another.

    `relayed` is a harness's call as the gateway recorded it, less the reply.
    """

    reply: Reply
    sent: tuple[Message, ...] = ()
    relayed: RecordedCall | None = None


class HarnessOutput(Struct, frozen=True, omit_defaults=True):
    """The start and end of what it printed, and how it first went another way than its record."""

    output: str
    difference: str | None = None


class CallResult(Struct, frozen=True, omit_defaults=True):
    """`result` is what the model was told. A call that could not be run has no `command`."""

    call_id: str
    result: str
    command: str | None = None
    timeout_seconds: float = 0

    def as_message(self) -> Message:
        return Message("tool", self.result, tool_call_id=self.call_id)
