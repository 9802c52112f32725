"""Links to solutions."""

from collections.abc import Iterator

from runstone.api.views.catalog import NewSubmission, Submission
from runstone.cli.client.transport import Topic


class Submissions(Topic):
    def submit(
        self, url: str, title: str, *, toolchain: str | None = None, challenge: str | None = None
    ) -> Submission:
        return self._http.post(
            "/api/challenges/submissions", Submission, NewSubmission(url, title, toolchain, challenge)
        )

    def list(self, *, limit: int | None = None) -> Iterator[Submission]:
        return self._http.items("/api/user/submissions", Submission, limit=limit)
