"""Starting, following and stopping suite runs."""

from collections.abc import Iterator

from runstone.api.views.common import Status
from runstone.api.views.episodes import Cancellation, Resumption
from runstone.api.views.suite_runs import NewSuiteRun, SuiteRun, SuiteRunEntry
from runstone.cli.client.following import follow
from runstone.cli.client.transport import Topic, segment


def _path(suite_run_id: str, rest: str = "") -> str:
    return f"/api/suites/{segment(suite_run_id)}{rest}"


class Suites(Topic):
    def start(self, asked: NewSuiteRun, *, idempotency_key: str | None = None) -> SuiteRun:
        return self._http.post("/api/suites", SuiteRun, asked, key=idempotency_key)

    def get(self, suite_run_id: str, *, wait: float = 0) -> SuiteRun:
        """With `wait`, returns as soon as every cell has ended, or after that many seconds (at most 60)."""
        return self._http.get(_path(suite_run_id), SuiteRun, {"wait": wait or None})

    def follow(self, suite_run_id: str, *, every: float = 30) -> Iterator[SuiteRun]:
        """The table at least every so many seconds, ending with its last state."""
        return follow(lambda: self.get(suite_run_id, wait=every))

    def wait(self, suite_run_id: str) -> SuiteRun:
        return next(now for now in self.follow(suite_run_id) if not now.is_open)

    def list(self, *, limit: int | None = None) -> Iterator[SuiteRunEntry]:
        """Newest first."""
        return self._http.items("/api/suites", SuiteRunEntry, limit=limit)

    def resume(self, suite_run_id: str, *, max_cost_usd: float | None = None) -> SuiteRun:
        return self._http.post(_path(suite_run_id, "/resume"), SuiteRun, Resumption(max_cost_usd))

    def cancel(self, suite_run_id: str, *, force: bool = False) -> Status:
        return self._http.post(_path(suite_run_id, "/cancel"), Status, Cancellation(force))
