"""What a replay found, and what it could not look at."""

from collections import Counter
from typing import Literal

from msgspec import Struct

FINDINGS_KEPT = 1_000

# Why something was not recomputed. `left_out` is the one reason that an honest export never has.
Gap = Literal["private", "erased", "outside_subject", "broken_history", "left_out"]


class Missing(Exception):
    """Something that a verdict rests on is not in the export."""

    def __init__(self, gap: Gap) -> None:
        self.gap = gap


class Contradiction(Exception):
    """The evidence is all there, and it does not bear the verdict out."""


class Finding(Struct, frozen=True):
    """`about` is a stream or a board, and `position` the event, where there is one."""

    about: str
    position: int | None
    message: str


class Findings:
    """A mismatch fails the replay. A remark is a difference that has an innocent explanation."""

    def __init__(self) -> None:
        self.mismatches: list[Finding] = []
        self.remarks: list[Finding] = []
        self.counts: Counter[str] = Counter()
        self.gaps: Counter[Gap] = Counter()

    def mismatch(self, about: str, position: int | None, message: str) -> None:
        self.counts["mismatches"] += 1
        if len(self.mismatches) < FINDINGS_KEPT:
            self.mismatches.append(Finding(about, position, message))

    def remark(self, about: str, position: int | None, message: str) -> None:
        self.counts["remarks"] += 1
        if len(self.remarks) < FINDINGS_KEPT:
            self.remarks.append(Finding(about, position, message))
