"""A receipt: a small proof that a signed log holds what an episode ran, and how it ended."""

from typing import Literal

from msgspec import Struct

from runstone.engine.audit.records import Count, Hash, Salt, SignedCheckpoint
from runstone.engine.audit.trust import trusted_checkpoint
from runstone.engine.domain import events
from runstone.engine.domain.episode.provenance import level_of
from runstone.engine.domain.episode.scoring import as_score, mean
from runstone.engine.domain.events import chain, wire
from runstone.engine.proof.leaves import cover_of, leaf_of
from runstone.engine.proof.merkle import proves_inclusion
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import Checkpoint, NotProved


class ProvedEvent(Struct, frozen=True, forbid_unknown_fields=True):
    """`body` is a string, so that reformatting a receipt cannot change the bytes that were hashed."""

    position: Count
    time_us: Count
    version: int
    type: str
    previous_hash: Hash
    salt: Salt
    body: str
    content_commitment: Hash | None
    proof: list[Hash]
    marked: bool = False


class Receipt(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["runstone-receipt"]
    version: Literal[1, 2]
    episode: str
    created: ProvedEvent
    ending: ProvedEvent
    checkpoint: SignedCheckpoint


class Attested(Struct, frozen=True):
    """What a receipt proves."""

    episode: str
    challenge: str
    challenge_version: int
    model: str
    provenance_level: str
    status: str
    score: float | None
    position: int
    checkpoint: str


def verify_receipt(receipt: Receipt, key: PublicKey | None) -> Attested:
    checkpoint, _ = trusted_checkpoint(receipt.checkpoint, key)
    created = _included(receipt.episode, receipt.created, checkpoint)
    ending = _included(receipt.episode, receipt.ending, checkpoint)
    # Only a stream's first event bears the mark that keeps an episode in its challenge's exports.
    is_first = (receipt.created.version, receipt.created.previous_hash) == (1, chain.NO_HASH)
    if not (is_first and isinstance(created, events.Created) and isinstance(ending, events.Ending)):
        raise NotProved("The receipt does not hold an episode's creation and its ending.")
    spec = created.spec
    return Attested(
        episode=receipt.episode,
        challenge=spec.challenge.slug,
        challenge_version=spec.challenge.version,
        model=spec.model,
        provenance_level=level_of(spec),
        status=wire.name_of(ending),
        score=as_score(mean(ending.totals)) if isinstance(ending, events.Completed) else None,
        position=receipt.ending.position,
        checkpoint=checkpoint.note,
    )


def _included(stream: str, event: ProvedEvent, checkpoint: Checkpoint) -> events.Event:
    body = event.body.encode()
    committed = chain.commitment(event.salt, body)
    hashed = chain.event_hash(
        event.previous_hash, stream, event.version, event.type, committed, event.content_commitment
    )
    time = chain.time_commitment(event.salt, event.time_us)
    cover = cover_of(time, hashed, event.previous_hash, event.type, body, marked=event.marked)
    leaf = leaf_of(event.position, cover)
    if not proves_inclusion(leaf, event.position, checkpoint.size, event.proof, checkpoint.root):
        raise NotProved(f"Event {event.position} of the receipt is not in the signed log.")
    try:
        return wire.decode(event.type, body)
    except wire.UnreadableEvent as error:
        raise NotProved(f"Event {event.position} is in the log, but {error}.") from None
