"""What the log's key signs: checkpoints, and hand-overs to the next key."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from runstone.engine.errors import InvalidInput, Refusal
from runstone.engine.proof.notes import PublicKey, from_base64, text_of, to_base64

_CHECKPOINT = re.compile(r"(\S+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=)\n")
_HAND_OVER = re.compile(r"runstone key hand-over 1\nfrom (\S+)\nto (\S+)\n(?:abandons ([0-9]{1,18})\n)?")


class NotProved(Refusal):
    code = "VERIFICATION_FAILED"


class Checkpoint(NamedTuple):
    """The log's first `size` events have this Merkle root. The form is c2sp.org/tlog-checkpoint."""

    origin: str
    size: int
    root: bytes
    note: str

    @classmethod
    def parse(cls, note: str) -> Self:
        """Checks no signature."""
        if not (found := _CHECKPOINT.fullmatch(text_of(note))):
            raise InvalidInput("That is not a checkpoint. Give all that `runstone audit checkpoint` prints.")
        return cls(found[1], int(found[2]), from_base64(found[3]), note)


def checkpoint_text(origin: str, size: int, root: bytes) -> str:
    return f"{origin}\n{size}\n{to_base64(root)}\n"


class HandOver(NamedTuple):
    """Signed by both keys. `abandons` is the size of a checkpoint that the log no longer extends."""

    old: PublicKey
    new: PublicKey
    abandons: int | None

    @classmethod
    def parse(cls, note: str) -> Self:
        """Checks no signature."""
        if not (found := _HAND_OVER.fullmatch(text_of(note))):
            raise InvalidInput("That is not a key hand-over.")
        return cls(PublicKey.parse(found[1]), PublicKey.parse(found[2]), int(found[3]) if found[3] else None)

    @property
    def text(self) -> str:
        admission = "" if self.abandons is None else f"abandons {self.abandons}\n"
        return f"runstone key hand-over 1\nfrom {self.old}\nto {self.new}\n{admission}"


class Lineage:
    """A log's present key and those before it. Whoever trusts one of them can trust the last."""

    def __init__(self, key: PublicKey, notes: Sequence[str]) -> None:
        self.key, self.notes = key, list(notes)
        self.hand_overs = [HandOver.parse(note) for note in notes]
        self.keys = [*(hand_over.old for hand_over in self.hand_overs), key]
        for note, (old, new, _), following in zip(notes, self.hand_overs, self.keys[1:], strict=True):
            if not (new == following and old.name == new.name and old.signed(note) and new.signed(note)):
                raise NotProved(f"The hand-over from the key {old} is not signed by it and by the next key.")

    def signed(self, checkpoint: Checkpoint) -> bool:
        return any(key.signed(checkpoint.note) for key in reversed(self.keys))

    def disowns(self, checkpoint: Checkpoint) -> bool:
        """Whether it dates from before an admitted loss of history."""
        losses = [n for n, hand_over in enumerate(self.hand_overs, 1) if hand_over.abandons is not None]
        return any(key.signed(checkpoint.note) for key in self.keys[: max(losses, default=0)])
