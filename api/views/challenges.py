"""Challenges, and how each can be run."""

from datetime import datetime

from msgspec import Struct

from runstone.engine.domain.availability import Availability
from runstone.engine.domain.case import ExecutionMode
from runstone.engine.domain.challenge import Blueprint, Judge, Scoring
from runstone.engine.domain.few_shot import FewShot


class ChallengeEntry(Struct, frozen=True, kw_only=True):
    id: str
    slug: str
    title: str
    owner: str
    version: int
    digest: str
    execution_mode: ExecutionMode
    blueprint: Blueprint
    judge_type: str
    checked_in_process: bool
    scoring: Scoring
    allow_local_execution: bool
    cases: int
    public_cases: int
    tasks: int
    published_at: datetime


class Binding(Struct, frozen=True):
    """`in_part` marks a model-only challenge that is bound to a version with a runtime.

    Its runs take the evaluator alone, and so record another digest than this.
    """

    environment: str
    version: int
    digest: str
    enabled: bool
    in_part: bool = False


class ChallengeDetail(ChallengeEntry, frozen=True, kw_only=True):
    """A checker's program is left empty. `checked`: it passed its own answers, says its publisher."""

    latest_version: int
    checked: bool
    instructions: str
    judge: Judge
    few_shot: FewShot | None
    tagged: bool
    public_tags: tuple[str, ...]
    binding: Binding | None


class RunOptions(Struct, frozen=True):
    """`runtime` is null for a model-only challenge, and `environment_version` while no run can start."""

    execution_mode: ExecutionMode
    label: str
    runtime: Availability | None
    environment_version: str | None
    providers: list[str]
    allow_local_execution: bool
    workers: int


class Way(Struct, frozen=True):
    """`commands` are for a POSIX shell on any machine. A word in capitals is the user's to replace."""

    name: str
    description: str
    available: bool
    unavailable_because: str | None
    commands: list[str]


class Recipe(Struct, frozen=True):
    challenge: str
    version: int
    execution_mode: ExecutionMode
    runtime: Availability | None
    ways: list[Way]
