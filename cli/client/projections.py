"""Projections, for operators."""

import time
from collections.abc import Iterator

from runstone.api.views.projections import NewRebuild, NewRollback, ProjectionJob, ProjectionStatus
from runstone.cli.client.transport import Topic

POLL_SECONDS = 0.1


class Projections(Topic):
    def status(self) -> ProjectionStatus:
        return self._http.get("/api/projections", ProjectionStatus)

    def rebuild(self, *names: str, dry_run: bool = False) -> ProjectionJob:
        """Returns once the job has begun."""
        return self._http.post("/api/projections/rebuild", ProjectionJob, NewRebuild(names, dry_run))

    def roll_back(self, *names: str) -> ProjectionJob:
        """Returns once the job has begun."""
        return self._http.post("/api/projections/rollback", ProjectionJob, NewRollback(names))

    def job(self, job_id: int) -> ProjectionJob:
        return self._http.get(f"/api/projections/jobs/{job_id}", ProjectionJob)

    def follow(self, job: ProjectionJob) -> Iterator[ProjectionJob]:
        """The job as it goes on. The last one given has ended."""
        yield job
        while job.state == "running":
            time.sleep(POLL_SECONDS)
            yield (job := self.job(job.id))
