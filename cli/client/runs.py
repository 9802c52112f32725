"""The run protocol, for a runner that calls the model itself."""

from runstone.api.views.episodes import Episode
from runstone.api.views.runs import Answer, Answered, Claim, NewRun
from runstone.cli.client.transport import Topic, segment


class Runs(Topic):
    def start(self, run: NewRun, *, idempotency_key: str | None = None) -> Episode:
        return self._http.post("/api/v1/runs", Episode, run, key=idempotency_key)

    def claim(self, episode_id: str) -> Claim | None:
        """None when no task is left to hand out."""
        reply = self._http.send("POST", f"/api/v1/runs/{segment(episode_id)}/claim")
        return None if reply.status == 204 else self._http.decoded(reply, Claim)

    def answer(self, episode_id: str, answer: Answer, *, wait: float = 10) -> Answered:
        """Waits that many seconds at most for the task's verdicts."""
        return self._http.post(
            f"/api/v1/runs/{segment(episode_id)}/answers", Answered, answer, {"wait": wait}
        )

    def release(self, episode_id: str) -> None:
        self._http.send("POST", f"/api/v1/runs/{segment(episode_id)}/release")
