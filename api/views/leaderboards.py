"""Leaderboards, and the events that changed them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.episode.provenance import EvaluationScope, ProvenanceLevel
from runstone.engine.domain.ranking.moves import Move
from runstone.engine.domain.ranking.rows import Row

BoardKind = Literal["trusted", "self_reported"]


class BoardChoice(Struct, frozen=True):
    """`as_of` is a log position or a time. `environment` is an environment version, or the start of one."""

    board: BoardKind = "trusted"
    version: int | None = None
    environment: str | None = None
    as_of: str | None = None


class BoardFacts(Struct, frozen=True, kw_only=True):
    """`position` and `changed_at` are those of the last event that changed the board."""

    id: str
    board: BoardKind
    version: int
    environment_version: str
    environment: Environment
    provenance_level: ProvenanceLevel
    evaluation_scope: EvaluationScope
    judge: str
    checked_in_process: bool
    scoring: Scoring
    tasks: int
    cases: int
    position: int
    changed_at: datetime


class TaskMarks(Struct, frozen=True):
    """Ids of a workspace board's tasks whose grading is open to doubt.

    A known cheat still passes the `cheatable`. In `keep_services` the agent's processes outlive its work.
    """

    cheatable: list[str]
    cheats_untried: list[str]
    keep_services: list[str]


class Leaderboard(Struct, frozen=True, kw_only=True):
    """`shown` is null where nothing has run. `items` and `unranked` are paged together.

    `as_of` is the last position taken into account, and `boards` are all that the challenge had by then.
    """

    challenge: str
    version: int
    board: BoardKind
    as_of: int
    shown: BoardFacts | None
    items: list[Row]
    unranked: list[Row]
    ranked_entries: int
    unranked_entries: int
    next_cursor: str | None
    boards: list[BoardFacts]
    task_marks: TaskMarks | None = None


class RankChange(Struct, frozen=True, kw_only=True):
    """An event, and what it did to its own entry. Of the `others_moved`, `others` holds the best placed."""

    position: int
    time: datetime
    event: str
    episode: str
    entry: str
    model: str
    owner: str
    score_before: float | None
    score_after: float | None
    rank_before: int | None
    rank_after: int | None
    others: list[Move]
    others_moved: int
