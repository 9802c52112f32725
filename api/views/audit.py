"""Keys, proofs and erasures. Checkpoints and receipts are stored formats, and live in engine/audit."""

from typing import Annotated

from msgspec import Meta, Struct

from runstone.api.views.common import Request


class SigningKey(Struct, frozen=True):
    """`hand_overs` are signed notes that lead from each earlier key to this one."""

    key: str
    hand_overs: list[str]


class KeyRotation(Request, frozen=True):
    """`after_loss` goes on from a lost key, or from a restore that lost signed events."""

    after_loss: bool = False


class InclusionProof(Struct, frozen=True):
    position: int
    size: int
    leaf: bytes
    proof: list[bytes]


class ConsistencyProof(Struct, frozen=True):
    old_size: int
    size: int
    proof: list[bytes]


class NewErasure(Request, frozen=True):
    """The reason is public, and can never be erased itself."""

    position: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    reason: Annotated[str, Meta(min_length=1, max_length=2_000)]


class Erasure(Struct, frozen=True):
    position: int
    by: str
    reason: str
