"""The audit: keys, checkpoints, proofs, receipts, exports and erasures."""

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody
from litestar.response import Stream

from runstone.api.downloads import saved_as
from runstone.api.idempotency import once
from runstone.api.request import ApiRequest
from runstone.api.services import audit
from runstone.api.views.audit import (
    ConsistencyProof,
    Erasure,
    InclusionProof,
    KeyRotation,
    NewErasure,
    SigningKey,
)
from runstone.engine.audit.receipt import Receipt
from runstone.engine.audit.records import SignedCheckpoint

JSON_LINES = "application/x-ndjson"


@get("/audit/key", scope=None)
async def show_signing_key(request: ApiRequest) -> SigningKey:
    """The public key that signs checkpoints."""
    return await audit.key(request.platform)


@post("/audit/key/rotate", scope="admin", status_code=200)
async def rotate_signing_key(request: ApiRequest, data: JSONBody[KeyRotation | None] = None) -> SigningKey:
    """Signs with a new key from now on. The old key signs the hand-over, and is then destroyed."""
    platform, after_loss = request.platform, bool(data and data.after_loss)
    return await once(request, SigningKey, lambda _: audit.rotate_key(platform, after_loss=after_loss))


@get("/audit/checkpoint", scope=None)
async def show_checkpoint(request: ApiRequest) -> SignedCheckpoint:
    """A signed checkpoint of the whole log as it is now."""
    return await audit.checkpoint(request.platform)


@get("/audit/inclusion", scope="audit")
async def prove_inclusion(
    request: ApiRequest, position: FromQuery[int], size: FromQuery[int]
) -> InclusionProof:
    """The RFC 9162 proof that the event at `position` is in the tree of the first `size` events."""
    return await audit.inclusion(request.platform, position, size)


@get("/audit/consistency", scope=None)
async def prove_consistency(
    request: ApiRequest, old_size: FromQuery[int], size: FromQuery[int]
) -> ConsistencyProof:
    """The RFC 9162 proof that the tree of `size` events extends that of `old_size`."""
    return await audit.consistency(request.platform, old_size, size)


@get("/episodes/{id:str}/receipt", scope="read:episodes", or_scope="run:episodes")
async def show_receipt(request: ApiRequest, id: FromPath[str]) -> Receipt:
    """Proof that the signed log holds this episode's creation and its ending."""
    return await audit.receipt(request.platform, request.caller, id)


@get("/audit/export", scope="audit", media_type=JSON_LINES)
async def export_log(
    request: ApiRequest, episode: FromQuery[str | None] = None, challenge: FromQuery[str | None] = None
) -> Stream:
    """The history of one episode, one challenge or the whole log. A complete file ends in a signature."""
    lines = await audit.export(request.platform, request.caller, episode=episode, challenge=challenge)
    return Stream(lines, media_type=JSON_LINES, headers=saved_as(f"{episode or 'runstone'}-export.jsonl"))


@post("/audit/erasures", scope="admin")
async def erase_content(request: ApiRequest, data: JSONBody[NewErasure]) -> Erasure:
    """Erases one event's content for good, and records who did so and why."""
    return await once(request, Erasure, lambda _: audit.erase(request.platform, request.caller, data))


_ROUTES = [
    show_signing_key,
    rotate_signing_key,
    show_checkpoint,
    prove_inclusion,
    prove_consistency,
    show_receipt,
    export_log,
    erase_content,
]
HANDLERS = [Router("/api", route_handlers=_ROUTES, tags=["Audit"])]
