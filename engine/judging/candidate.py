"""A reply as the judges see it, and the words of their verdicts."""

from msgspec import Struct

from runstone.engine.domain.generation import ToolCall
from runstone.engine.domain.verdict import FULL_POINTS, Reward, Verdict, VerdictKind

_EXCERPT_CHARACTERS = 200


class InvalidJudgment(Exception):
    """There is no valid verdict, so the step is unscored. The message is as private as the case."""


class NoAnswer(Exception):
    """The reply gives no answer, or several. That is scored, and the message is the reason."""


class Candidate(Struct, frozen=True):
    """`text` is the reply less its thinking, and `rule` names the rule that found `program` in it."""

    text: str
    program: str | None = None
    rule: str | None = None
    truncated: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    # Where the reply is the last of a trial.
    reward: Reward | None = None


class ReadAnswer(Struct, frozen=True):
    """What was read as the answer, and the name of the rule that found it."""

    text: str
    rule: str


def accepted(reason: str = "") -> Verdict:
    return Verdict("passed", FULL_POINTS, reason)


def rejected(candidate: Candidate, reason: str, kind: VerdictKind = "wrong_answer") -> Verdict:
    if candidate.truncated:
        return Verdict("truncated", 0, f"The reply was cut off at the token limit. {reason}")
    return Verdict(kind, 0, reason)


def shortened(text: str, limit: int = _EXCERPT_CHARACTERS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def quoted(text: str) -> str:
    """A short excerpt in which control characters and invalid bytes show as escapes."""
    return repr(shortened(text))


def last_line(output: bytes) -> str:
    return shortened(output.rstrip().rpartition(b"\n")[2].decode(errors="replace"))
