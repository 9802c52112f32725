"""`Idempotency-Key`: a creating call that is sent again gets its first reply, and creates nothing."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import TypeVar

import msgspec

from runstone.api.request import LARGE_BODY_BYTES, ApiRequest
from runstone.engine.errors import InvalidInput, Refusal, Unavailable, WrongState

T = TypeVar("T")

MAX_KEY_LENGTH = 255


def new_token() -> str:
    return secrets.token_hex(12)


async def once(
    request: ApiRequest,
    shape: type[T],
    create: Callable[[str], Awaitable[T]],
    make_token: Callable[[], str] = new_token,
    *,
    key: str | None = None,
) -> T:
    """`create` gets the same token on every try, and names its resource after it. The reply is stored.

    A form cannot send a header, so its `key` is given here.
    """
    key = key or request.headers.get("idempotency-key")
    if not key:
        return await create(make_token())
    if len(key) > MAX_KEY_LENGTH:
        raise InvalidInput(f"An Idempotency-Key may have at most {MAX_KEY_LENGTH} characters.")
    pool, user = request.platform.pool, request.caller.user
    hashed, body = sha256(request.scope["raw_path"] + b" "), await request.body()
    if len(body) > LARGE_BODY_BYTES:
        await asyncio.to_thread(hashed.update, body)
    else:
        hashed.update(body)
    digest = hashed.hexdigest()
    ((first_digest, token, reply),) = await pool.fetch(
        "INSERT INTO idempotency_keys (user_name, key, request_digest, resource_id) VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (user_name, key) DO UPDATE SET key = $2"
        " RETURNING request_digest, resource_id, response",
        user,
        key,
        digest,
        make_token(),
    )
    if first_digest != digest:
        raise WrongState("This Idempotency-Key was used for another request.", code="IDEMPOTENCY_KEY_REUSED")
    if reply is not None:
        return msgspec.json.decode(reply, type=shape)
    row = "user_name = $1 AND key = $2"
    try:
        created = await create(token)
    except Refusal as refusal:
        if not isinstance(refusal, Unavailable):
            await pool.execute(f"DELETE FROM idempotency_keys WHERE {row} AND response IS NULL", user, key)
        raise
    await pool.execute(
        f"UPDATE idempotency_keys SET response = $3 WHERE {row}", user, key, msgspec.json.encode(created)
    )
    return created
