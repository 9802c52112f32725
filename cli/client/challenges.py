"""Publishing and reading challenges."""

from collections.abc import Iterator

from runstone.api.views.challenges import ChallengeDetail, ChallengeEntry, Recipe, RunOptions
from runstone.cli.client.transport import Topic, segment
from runstone.engine.domain.challenge import Case, Challenge


def _path(challenge: str, rest: str = "") -> str:
    return f"/api/challenges/{segment(challenge)}{rest}"


class Challenges(Topic):
    """A challenge is named by its slug or its id."""

    def publish(self, challenge: Challenge, *, checked: bool = False) -> ChallengeDetail:
        """`checked` says that you have tried it on its own answers, as `challenge check` does."""
        return self._http.post("/api/challenges", ChallengeDetail, challenge, {"checked": checked or None})

    def list(self, *, search: str | None = None, limit: int | None = None) -> Iterator[ChallengeEntry]:
        return self._http.items("/api/challenges", ChallengeEntry, {"search": search}, limit)

    def get(self, challenge: str, *, version: int | None = None) -> ChallengeDetail:
        return self._http.get(_path(challenge), ChallengeDetail, {"version": version})

    def markdown(self, challenge: str, *, version: int | None = None) -> str:
        return self._http.send("GET", _path(challenge, "/markdown"), {"version": version}).data.decode()

    def public_cases(
        self, challenge: str, *, version: int | None = None, limit: int | None = None
    ) -> Iterator[Case]:
        return self._http.items(_path(challenge, "/gold-items"), Case, {"version": version}, limit)

    def recipe(self, challenge: str) -> Recipe:
        return self._http.get(_path(challenge, "/recipe"), Recipe)

    def run_options(self, challenge: str) -> RunOptions:
        return self._http.get(_path(challenge, "/run-options"), RunOptions)
