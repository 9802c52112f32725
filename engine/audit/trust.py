"""From the key that an auditor holds to the checkpoint that a file carries."""

from runstone.engine.audit.records import SignedCheckpoint
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import Checkpoint, Lineage, NotProved


def with_keys(checkpoint: Checkpoint, lineage: Lineage) -> SignedCheckpoint:
    return SignedCheckpoint(checkpoint.note, str(lineage.key), lineage.notes)


def trusted_checkpoint(signed: SignedCheckpoint, trusted: PublicKey | None) -> tuple[Checkpoint, Lineage]:
    try:
        lineage = Lineage(PublicKey.parse(signed.key), signed.hand_overs)
        checkpoint = Checkpoint.parse(signed.note)
    except InvalidInput:
        raise NotProved("The checkpoint, its key or a hand-over is malformed.") from None
    if trusted and trusted not in lineage.keys:
        raise NotProved(f"This is signed by {lineage.key}, and no hand-over leads there from the key given.")
    if checkpoint.origin != lineage.key.name or not lineage.key.signed(checkpoint.note):
        raise NotProved("The checkpoint's signature fails.")
    return checkpoint, lineage


def require_same_log(kept: Checkpoint, newer: Checkpoint, lineage: Lineage) -> None:
    """All that can be told about a kept checkpoint before any hash is compared."""
    if kept.origin != newer.origin:
        raise NotProved(f"The kept checkpoint is of the log {kept.origin}, and this is {newer.origin}.")
    if not lineage.signed(kept):
        raise NotProved(
            "The kept checkpoint is signed neither by this key nor by one that handed over to it."
        )
    if kept.size > newer.size:
        raise NotProved(
            f"The kept checkpoint covers {kept.size} events, and this one only {newer.size}. Either this is "
            f"the older of the two, or events were lost."
        )
