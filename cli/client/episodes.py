"""Starting, following and stopping episodes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runstone.api.views.common import Status
from runstone.api.views.episodes import (
    Cancellation,
    Disqualification,
    Episode,
    NewEpisode,
    Rejudging,
    Resumption,
    SkillText,
)
from runstone.api.views.exports import ExportFormat
from runstone.api.views.steps import Call, EpisodeEvent, Step, StepDetail
from runstone.api.views.trials import TranscriptTurn, Trial, TrialGrading
from runstone.cli.client.following import follow
from runstone.cli.client.transport import Topic, segment
from runstone.engine.domain.challenge import Judge
from runstone.engine.domain.generation import GenerationSettings


def _path(episode_id: str, rest: str = "") -> str:
    return f"/api/episodes/{segment(episode_id)}{rest}"


class Episodes(Topic):
    def start(
        self,
        challenge: str,
        model: str,
        *,
        skill: str | SkillText | None = None,
        settings: GenerationSettings | None = None,
        repeats: int = 1,
        deadline_seconds: int | None = None,
        max_cost_usd: float | None = None,
        limit: int | None = None,
        cases: Sequence[str] | None = None,
        tags: Mapping[str, str | Sequence[str]] | None = None,
        failed_in: str | None = None,
        harness: str | None = None,
        idempotency_key: str | None = None,
    ) -> Episode:
        """`limit`, `cases`, `tags` and `failed_in` choose a subset."""
        subset: dict[str, Any] = {"limit": limit, "cases": cases, "tags": tags, "failed_in": failed_in}
        asked = NewEpisode(
            challenge,
            model,
            skill,
            settings,
            repeats,
            deadline_seconds,
            max_cost_usd,
            harness=harness,
            **subset,
        )
        return self._http.post("/api/episodes", Episode, asked, key=idempotency_key)

    def get(self, episode_id: str, *, wait: float = 0) -> Episode:
        """With `wait`, returns as soon as the episode ends, or after that many seconds (at most 60)."""
        return self._http.get(_path(episode_id), Episode, {"wait": wait or None})

    def follow(self, episode_id: str, *, every: float = 30) -> Iterator[Episode]:
        """The episode at least every so many seconds, ending with its last state."""
        return follow(lambda: self.get(episode_id, wait=every))

    def wait(self, episode_id: str) -> Episode:
        return next(episode for episode in self.follow(episode_id) if not episode.is_open)

    def list(
        self,
        *,
        challenge: str | None = None,
        model: str | None = None,
        owner: str | None = None,
        status: str | None = None,
        provenance_level: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Episode]:
        """Newest first."""
        query = {"challenge": challenge, "model": model, "owner": owner, "status": status}
        return self._http.items(
            "/api/episodes", Episode, query | {"provenance_level": provenance_level}, limit
        )

    def steps(
        self,
        episode_id: str,
        *,
        passed: bool | None = None,
        unscored: bool | None = None,
        search: str | None = None,
        content: bool = True,
        limit: int | None = None,
    ) -> Iterator[Step]:
        return self._http.items(
            _path(episode_id, "/steps"),
            Step,
            {"passed": passed, "unscored": unscored, "search": search, "content": content},
            limit,
        )

    def step(self, episode_id: str, step: int) -> StepDetail:
        return self._http.get(_path(episode_id, f"/steps/{step}"), StepDetail)

    def unfinished_trials(self, episode_id: str) -> Iterator[Trial]:
        """Those that have begun and are not graded yet. Graded ones are among the steps."""
        return self._http.items(_path(episode_id, "/trials"), Trial)

    def trial(self, episode_id: str, step: int, *, after: int = 0, wait: float = 0) -> Trial:
        """With `wait`, returns as soon as its `events` pass `after`, or in that many seconds (at most 60)."""
        query = {"after": after or None, "wait": wait or None}
        return self._http.get(_path(episode_id, f"/steps/{step}/trial"), Trial, query)

    def turns(
        self, episode_id: str, step: int, *, after: int = 0, limit: int | None = None
    ) -> Iterator[TranscriptTurn]:
        """The transcript so far, less its first `after` turns."""
        path = _path(episode_id, f"/steps/{step}/turns")
        return self._http.items(path, TranscriptTurn, {"cursor": str(after)}, limit)

    def grading(self, episode_id: str, step: int) -> TrialGrading:
        return self._http.get(_path(episode_id, f"/steps/{step}/grading"), TrialGrading)

    def events(self, episode_id: str, *, limit: int | None = None) -> Iterator[EpisodeEvent]:
        return self._http.items(_path(episode_id, "/events"), EpisodeEvent, limit=limit)

    def trace(self, episode_id: str, *, limit: int | None = None) -> Iterator[Call]:
        return self._http.items(_path(episode_id, "/trace"), Call, limit=limit)

    def export(self, episode_id: str, format: ExportFormat = "jsonl") -> Iterator[bytes]:
        """The file, a chunk at a time. Raises if it is cut short."""
        return self._http.download(_path(episode_id, "/export"), {"format": format})

    def cancel(self, episode_id: str, *, force: bool = False) -> Status:
        return self._http.post(_path(episode_id, "/cancel"), Status, Cancellation(force))

    def resume(self, episode_id: str, *, max_cost_usd: float | None = None) -> Episode:
        return self._http.post(_path(episode_id, "/resume"), Episode, Resumption(max_cost_usd))

    def rejudge(
        self, episode_id: str, *, judge: Judge | None = None, judge_model: str | None = None
    ) -> Episode:
        return self._http.post(_path(episode_id, "/rejudge"), Episode, Rejudging(judge, judge_model))

    def disqualify(self, episode_id: str, reason: str) -> Episode:
        return self._http.post(_path(episode_id, "/disqualify"), Episode, Disqualification(reason))
