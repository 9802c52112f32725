"""Inspecting and rebuilding projections, for operators."""

import msgspec

from runstone.api.platform import Platform
from runstone.api.views.projections import (
    JobProgress,
    NewRebuild,
    NewRollback,
    ProjectionJob,
    ProjectionState,
    ProjectionStatus,
)
from runstone.engine.domain.ranking.rows import BoardDifference
from runstone.projections import generations
from runstone.projections.jobs import Job


async def status(platform: Platform) -> ProjectionStatus:
    """Waits for no projection, so that it answers when one is behind or halted."""
    live, previous = (
        await generations.read(platform.pool, "live"),
        await generations.read(platform.pool, "previous"),
    )
    states = [
        ProjectionState(
            name=name,
            generation=each.generation,
            code_version=each.code_version,
            position=each.position,
            lag=each.lag,
            halted=each.halted,
            previous_generation=previous[name].generation if name in previous else None,
        )
        for name, each in sorted(live.items())
    ]
    latest = await platform.projector.jobs.latest()
    events = max(each.log_size for each in live.values())
    return ProjectionStatus(events, states, await _view(platform, latest) if latest else None)


async def rebuild(platform: Platform, wanted: NewRebuild) -> ProjectionJob:
    job_id = await platform.projector.jobs.start("dry_run" if wanted.dry_run else "rebuild", wanted.names)
    return await job(platform, job_id)


async def roll_back(platform: Platform, wanted: NewRollback) -> ProjectionJob:
    return await job(platform, await platform.projector.jobs.start("rollback", wanted.names))


async def job(platform: Platform, job_id: int) -> ProjectionJob:
    return await _view(platform, await platform.projector.jobs.find(job_id))


async def _view(platform: Platform, job: Job) -> ProjectionJob:
    progress = None
    if job.state == "running":
        filling = await generations.read(platform.pool, "previous" if job.kind == "rollback" else "next")
        read = min(filling[name].position if name in filling else 0 for name in job.names)
        progress = JobProgress(read, await platform.log.size())
    differences = None
    if job.differences and "leaderboard" in job.names:
        differences = msgspec.json.decode(job.differences, type=list[BoardDifference])
    return ProjectionJob(
        job.id, job.kind, job.names, job.state, progress, job.error, differences, job.started_at, job.ended_at
    )
