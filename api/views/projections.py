"""Projections, and the jobs that rebuild them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from runstone.api.views.common import Request
from runstone.engine.domain.ranking.rows import BoardDifference


class NewRebuild(Request, frozen=True):
    """With no `names`, every projection. A dry run builds, compares the boards and changes nothing."""

    names: tuple[str, ...] = ()
    dry_run: bool = False


class NewRollback(Request, frozen=True):
    """With no `names`, every projection that has an earlier generation."""

    names: tuple[str, ...] = ()


class ProjectionState(Struct, frozen=True):
    """`position` counts the events that it has read, and `lag` those left. `halted` is why it has stopped."""

    name: str
    generation: int
    code_version: int
    position: int
    lag: int
    halted: str | None
    previous_generation: int | None


class JobProgress(Struct, frozen=True):
    read: int
    events: int


class ProjectionJob(Struct, frozen=True):
    """`progress` is null unless it is running, and `differences` unless a dry run has compared the boards."""

    id: int
    kind: Literal["rebuild", "dry_run", "rollback"]
    names: list[str]
    state: Literal["running", "succeeded", "failed", "interrupted"]
    progress: JobProgress | None
    error: str | None
    differences: list[BoardDifference] | None
    started_at: datetime
    ended_at: datetime | None


class ProjectionStatus(Struct, frozen=True):
    events: int
    projections: list[ProjectionState]
    latest_job: ProjectionJob | None
