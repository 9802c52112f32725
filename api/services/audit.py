"""Checkpoints, proofs, receipts and exports; and what only an operator may do to the log."""

from collections.abc import AsyncIterator

from runstone.api.platform import Platform
from runstone.api.services.audit_results import PROJECTIONS_READ, published_results
from runstone.api.services.reading import read_episode
from runstone.api.views.audit import ConsistencyProof, Erasure, InclusionProof, NewErasure, SigningKey
from runstone.engine.accounts.caller import Caller
from runstone.engine.audit import exporting
from runstone.engine.audit.disclosure import Disclosure
from runstone.engine.audit.receipt import ProvedEvent, Receipt
from runstone.engine.audit.records import SignedCheckpoint, Subject
from runstone.engine.audit.trust import with_keys
from runstone.engine.domain.events.catalog import BlobErased
from runstone.engine.errors import Forbidden, InvalidInput, WrongState
from runstone.engine.log.store import StoredEvent
from runstone.engine.proof import tree
from runstone.engine.proof.erasure import erase_content
from runstone.engine.proof.keyring import Keyring
from runstone.engine.proof.statements import Checkpoint


async def key(platform: Platform) -> SigningKey:
    return _key_view(await platform.notary.keys())


async def rotate_key(platform: Platform, *, after_loss: bool) -> SigningKey:
    return _key_view(await platform.notary.rotate_key(after_loss=after_loss))


async def checkpoint(platform: Platform) -> SignedCheckpoint:
    signed, keys = await platform.notary.notarise()
    return with_keys(signed, keys.lineage)


async def latest_checkpoint(platform: Platform) -> Checkpoint:
    """It signs nothing new, so it shows a notary that has fallen behind."""
    # Refuses if the key is lost, or is not the one that signed.
    await platform.notary.keys()
    return await platform.notary.latest()


async def inclusion(platform: Platform, position: int, size: int) -> InclusionProof:
    proof = await platform.notary.inclusion_proof(position, size)
    [leaf] = await tree.leaf_hashes(platform.pool, position, position + 1)
    return InclusionProof(position, size, leaf, proof)


async def consistency(platform: Platform, old_size: int, size: int) -> ConsistencyProof:
    return ConsistencyProof(old_size, size, await platform.notary.consistency_proof(old_size, size))


async def receipt(platform: Platform, caller: Caller, episode_id: str) -> Receipt:
    access = await read_episode(platform, caller, episode_id)
    summary = access.summary
    if summary.is_open:
        raise WrongState("An episode has a receipt once it has ended.", code="EPISODE_NOT_ENDED")
    stored = await platform.log.read_versions(summary.id, [1, summary.ended_at], content=False)
    if not access.sees_whole(stored[summary.ended_at].decoded().event):
        raise Forbidden(
            "This episode's ending holds private verdicts or marks. Its receipt is for the challenge's owner "
            "and operators."
        )
    signed, keys = await platform.notary.notarise()
    created, ending = [
        await _proved(platform, stored[version], signed.size) for version in (1, summary.ended_at)
    ]
    return Receipt("runstone-receipt", 2, summary.id, created, ending, with_keys(signed, keys.lineage))


async def export(
    platform: Platform, caller: Caller, *, episode: str | None, challenge: str | None
) -> AsyncIterator[bytes]:
    """Whatever can be refused is refused here, before the first byte."""
    subject = Subject()
    if episode is not None and challenge is not None:
        raise InvalidInput("Name an episode or a challenge, not both.")
    if episode is not None:
        subject = Subject((await platform.journals.of(episode)).state.spec.challenge.id, episode)
    elif challenge is not None:
        subject = Subject((await platform.challenges.find(challenge)).id)
    size = (await platform.notary.checkpoint()).size
    await platform.projector.caught_up(*PROJECTIONS_READ)
    disclosure = Disclosure(subject, caller.user, operator=caller.operator)
    results = published_results(platform.pool, subject, size)
    return exporting.export(platform.pool, platform.notary, disclosure, size, results)


async def erase(platform: Platform, caller: Caller, asked: NewErasure) -> Erasure:
    erased = await erase_content(platform.log, BlobErased(asked.position, caller.user, asked.reason))
    return Erasure(erased.position, erased.by, erased.reason)


def _key_view(keys: Keyring) -> SigningKey:
    return SigningKey(str(keys.lineage.key), keys.lineage.notes)


async def _proved(platform: Platform, row: StoredEvent, size: int) -> ProvedEvent:
    return ProvedEvent(
        position=row.position,
        time_us=row.time_us,
        version=row.version,
        type=row.wire_type,
        previous_hash=row.previous_hash,
        salt=row.salt,
        body=row.body.decode(),
        content_commitment=row.content_commitment,
        proof=await platform.notary.inclusion_proof(row.position, size),
        marked=row.position >= await tree.first_marked(platform.pool),
    )
