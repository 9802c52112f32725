"""Bringing the runs of a challenge's earlier boards onto its current one."""

from typing import Literal

from msgspec import Struct

from runstone.api.views.common import Request
from runstone.api.views.leaderboards import BoardKind

RunState = Literal["to_move", "moving", "moved", "stopped", "cannot_move"]


class NewRegrade(Request, frozen=True):
    """`confirm_judge_calls` allows a judge model to be called, at the caller's expense."""

    confirm_judge_calls: bool = False


class ChangedVerdicts(Struct, frozen=True):
    """Counts of steps, and the first few of their case ids."""

    now_pass: int
    now_fail: int
    now_passing_cases: list[str]
    now_failing_cases: list[str]


class RegradedRun(Struct, frozen=True, kw_only=True):
    """`episode` regrades `original`. A `stopped` one goes on at the next regrade."""

    original: str
    episode: str | None
    model: str
    owner: str
    state: RunState
    reason: str | None
    score_before: float | None
    score_after: float | None
    verdicts: ChangedVerdicts | None


class RankMove(Struct, frozen=True, kw_only=True):
    """An entry on the board that it came from, and on the current one. A rank of null is unranked."""

    board: BoardKind
    model: str
    owner: str
    from_version: int
    from_environment: str
    entry_before: str
    entry_after: str
    rank_before: int | None
    rank_after: int | None
    score_before: float | None
    score_after: float | None


class Regrading(Struct, frozen=True, kw_only=True):
    """`counts` and `ranks` cover every run, and `items` one page of them.

    A regrade now would call `judge_model` for up to `judge_calls` steps.
    """

    challenge: str
    version: int
    environment_version: str
    counts: dict[RunState, int]
    judge_model: str | None
    judge_calls: int
    ranks: list[RankMove]
    items: list[RegradedRun]
    next_cursor: str | None
