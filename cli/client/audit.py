"""Keys, checkpoints, proofs, receipts and exports."""

from collections.abc import Iterator

from urllib3.exceptions import HTTPError

from runstone.api.views.audit import (
    ConsistencyProof,
    Erasure,
    InclusionProof,
    KeyRotation,
    NewErasure,
    SigningKey,
)
from runstone.cli.client.transport import Topic, segment
from runstone.engine.audit.receipt import Receipt
from runstone.engine.audit.records import SignedCheckpoint, is_last_line
from runstone.engine.errors import Unavailable

CHUNK_BYTES = 2**20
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
        reply = self._http.send(
            "GET", "/api/audit/export", {"episode": episode, "challenge": challenge}, stream=True
        )
        tail = b""
        try:
            for chunk in reply.stream(CHUNK_BYTES):
                tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                yield chunk
        except HTTPError:
            tail = b""
        finally:
            reply.close()
        if not is_last_line(tail[tail.rfind(b"\n", 0, -1) + 1 :]):
            message = "The export was cut short. Try again; if it goes on, the server's log has the cause."
            raise Unavailable(message, code="EXPORT_CUT_SHORT")

    def erase(self, position: int, reason: str) -> Erasure:
        return self._http.post("/api/audit/erasures", Erasure, NewErasure(position, reason))
