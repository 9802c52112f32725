"""Keys, checkpoints, proofs, receipts and exports."""

from collections.abc import Iterator

from runstone.api.views.audit import (
    ConsistencyProof,
    Erasure,
    InclusionProof,
    KeyRotation,
    NewErasure,
    SigningKey,
)
from runstone.cli.client.transport import Topic, cut_short, segment
from runstone.engine.audit.receipt import Receipt
from runstone.engine.audit.records import SignedCheckpoint, is_last_line

_TAIL_BYTES = 1_000


class Audit(Topic):
    def key(self) -> SigningKey:
        return self._http.get("/api/audit/key", SigningKey)

    def rotate_key(self, *, after_loss: bool = False) -> SigningKey:
        return self._http.post("/api/audit/key/rotate", SigningKey, KeyRotation(after_loss))

    def checkpoint(self) -> SignedCheckpoint:
        return self._http.get("/api/audit/checkpoint", SignedCheckpoint)

    def inclusion(self, position: int, size: int) -> InclusionProof:
        return self._http.get("/api/audit/inclusion", InclusionProof, {"position": position, "size": size})

    def consistency(self, old_size: int, size: int) -> ConsistencyProof:
        return self._http.get(
            "/api/audit/consistency", ConsistencyProof, {"old_size": old_size, "size": size}
        )

    def receipt(self, episode_id: str) -> Receipt:
        return self._http.get(f"/api/episodes/{segment(episode_id)}/receipt", Receipt)

    def export(self, *, episode: str | None = None, challenge: str | None = None) -> Iterator[bytes]:
        """Raises after the last chunk if the export did not reach its signature."""
        tail = b""
        for chunk in self._http.download("/api/audit/export", {"episode": episode, "challenge": challenge}):
            tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            yield chunk
        if not is_last_line(tail[tail.rfind(b"\n", 0, -1) + 1 :]):
            raise cut_short()

    def erase(self, position: int, reason: str) -> Erasure:
        return self._http.post("/api/audit/erasures", Erasure, NewErasure(position, reason))
