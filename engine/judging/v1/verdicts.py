"""The words of evaluator 1's verdicts."""

from runstone.engine.domain.verdict import FULL_POINTS, Verdict, VerdictKind
from runstone.engine.judging.candidate import Candidate

_EXCERPT_CHARACTERS = 200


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
