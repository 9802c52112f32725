"""API keys: scoped, shown once, and stored only as a hash."""

import contextlib
import re
import secrets
import time
from collections.abc import Iterable

from runstone.engine.accounts import users
from runstone.engine.accounts.caller import SCOPES, Caller, Scope
from runstone.engine.accounts.records import Key
from runstone.engine.accounts.tokens import hashed, new_secret
from runstone.engine.errors import InvalidInput, NotFound, Unauthenticated
from runstone.engine.log.database import OUTAGES, Pool

LABEL_CHARACTERS = 200

_ID = re.compile(r"key_[0-9a-f]{20}")
_COLUMNS = "id, user_name, label, scopes, created_at, last_used_at, revoked_at, created_by, created_with"


def checked_scopes(names: Iterable[str]) -> list[Scope]:
    given = set(names)
    unknown = sorted(given.difference(SCOPES))
    if unknown or not given:
        problem = f"{unknown[0][:80]!r} is not a scope." if unknown else "A key needs at least one scope."
        raise InvalidInput(f"{problem} The scopes are {', '.join(SCOPES)}.")
    return [scope for scope in SCOPES if scope in given]


def new_id() -> str:
    """Ids sort by age, so that an id is also a place in a list."""
    return f"key_{time.time_ns() // 1000:014x}{secrets.token_hex(3)}"


async def create(
    pool: Pool,
    user: str,
    scopes: Iterable[str],
    label: str = "",
    key_id: str | None = None,
    by: Caller | None = None,
) -> tuple[Key, str]:
    """Returns the key and its secret, which is empty if `key_id` was made before. Makes the user too."""
    scopes = checked_scopes(scopes)
    if len(label) > LABEL_CHARACTERS or not label.isprintable():
        raise InvalidInput(f"A key's label is one line of at most {LABEL_CHARACTERS} printable characters.")
    await users.ensure(pool, user)
    key_id, secret = key_id or new_id(), new_secret("rsk")
    row = await pool.fetchrow(
        "INSERT INTO api_keys (id, secret_hash, user_name, label, scopes, created_by, created_with)"
        f" VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING RETURNING {_COLUMNS}",
        key_id,
        hashed(secret),
        user,
        label,
        scopes,
        by and by.user,
        by and by.key_id,
    )
    return (Key(*row), secret) if row else (await get(pool, key_id, owner=user), "")


async def authenticate(pool: Pool, secret: str) -> Caller:
    """Nothing is cached, so revoking a key or disabling its user holds at once, in every process."""
    row = await pool.fetchrow(
        "SELECT id, user_name, scopes, revoked_at, disabled,"
        " last_used_at > now() - interval '1 minute' AS used_lately"
        " FROM api_keys JOIN users ON name = user_name WHERE secret_hash = $1",
        hashed(secret),
    )
    if row is None:
        raise Unauthenticated("This API key is not known here.")
    if row["revoked_at"]:
        raise Unauthenticated("This API key was revoked.")
    if row["disabled"]:
        raise Unauthenticated("This API key's user is disabled.")
    if not row["used_lately"]:
        # A full disk must not shut readers out.
        with contextlib.suppress(*OUTAGES):
            await pool.execute("UPDATE api_keys SET last_used_at = now() WHERE id = $1", row["id"])
    return Caller(row["user_name"], frozenset(row["scopes"]), key_id=row["id"])


async def list_(
    pool: Pool, user: str | None = None, *, after: str | None = None, limit: int | None = None
) -> list[Key]:
    """Oldest first, revoked keys included. With no user, everyone's."""
    rows = await pool.fetch(
        f"SELECT {_COLUMNS} FROM api_keys WHERE ($1::text IS NULL OR user_name = $1) AND id > $2"
        " ORDER BY id LIMIT $3",
        user and users.checked_name(user),
        after or "",
        limit,
    )
    return [Key(*row) for row in rows]


async def get(pool: Pool, key_id: str, *, owner: str | None = None) -> Key:
    """With `owner`, another user's key is treated as one that does not exist."""
    if not _ID.fullmatch(key_id):
        # Not quoted, as it may well be the secret itself.
        raise NotFound("That is not a key's id. Ids start with key_, and are shown in the list of keys.")
    row = await pool.fetchrow(f"SELECT {_COLUMNS} FROM api_keys WHERE id = $1", key_id)
    if row is None or owner not in (None, row["user_name"]):
        raise NotFound(f"There is no key {key_id}.")
    return Key(*row)


async def revoke(pool: Pool, key_id: str, *, owner: str | None = None) -> Key:
    await get(pool, key_id, owner=owner)
    await pool.execute("UPDATE api_keys SET revoked_at = now() WHERE id = $1 AND revoked_at IS NULL", key_id)
    return await get(pool, key_id)
