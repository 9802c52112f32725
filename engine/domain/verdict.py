"""A judge's decision on one step."""

from typing import Literal

from msgspec import Struct

from runstone.sandbox.workspace.results import NoReward

# Scores are whole points so that sums are exact. A score of 100 is FULL_POINTS.
FULL_POINTS = 1_000_000

VerdictKind = Literal[
    "passed",
    "wrong_answer",
    "no_answer",
    "truncated",
    "no_program",
    "source_too_large",
    "runtime_error",
    "timeout",
    "output_limit",
]


class Reward(Struct, frozen=True, omit_defaults=True):
    """What a workspace task's tests gave: a `value` from 0 to 1, or else the `problem`."""

    value: float | None = None
    problem: NoReward | None = None


class DimensionMark(Struct, frozen=True):
    name: str
    level: str
    score: float
    weight: float
    reason: str


class Verdict(Struct, frozen=True, omit_defaults=True):
    """`extracted` is what the judge read as the answer, and `rule` names the rule that found it.

    All but `kind` and `points` may quote a case or its answer, so they are as private as the case is.
    """

    kind: VerdictKind
    points: int
    reason: str = ""
    breakdown: tuple[DimensionMark, ...] = ()
    extracted: str | None = None
    rule: str | None = None

    @property
    def passed(self) -> bool:
        return self.kind == "passed"
