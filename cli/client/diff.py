"""Comparing two episodes."""

from collections.abc import Sequence

from runstone.api.views.diff import DEFAULT_CHANGES, EpisodeDiff
from runstone.cli.client.transport import Topic, segment


class Diff(Topic):
    def get(
        self, baseline: str, candidate: str, *, vary: Sequence[str] = (), limit: int = DEFAULT_CHANGES
    ) -> EpisodeDiff:
        """`vary` names the thing being compared. `limit` bounds each list of cases."""
        path = f"/api/episodes/{segment(baseline)}/diff/{segment(candidate)}"
        return self._http.get(path, EpisodeDiff, {"vary": vary, "limit": limit})
