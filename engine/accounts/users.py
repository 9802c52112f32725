"""Users are never deleted, because the log names them for good."""

import re

from runstone.engine.accounts.caller import SIGN_IN_SCOPES, Grant
from runstone.engine.accounts.records import User
from runstone.engine.errors import InvalidInput, NotFound, WrongState
from runstone.engine.log.database import Connection, Pool, Queryable

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")
_COLUMNS = "name, operator, disabled, password_hash IS NOT NULL, created_at, builds_images"
_GRANTED_IN: dict[Grant, str] = {"admin": "operator", "build:images": "builds_images"}
_TAKE_FROM_KEYS = (
    "UPDATE api_keys SET scopes = coalesce($3, array_remove(scopes, $2))"
    " WHERE user_name = $1 AND $2 = ANY(scopes) AND revoked_at IS NULL"
)


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def checked_name(text: str) -> str:
    if not is_name(text):
        raise InvalidInput(
            f"{text[:80]!r} is not a user name. Use up to 64 letters, digits and . _ @ + -, "
            "starting with a letter or digit."
        )
    return text


async def ensure(database: Queryable, name: str) -> None:
    """Makes the user if there is none. Refuses a disabled one, and a known name in another letter case."""
    alike = await database.fetch("SELECT name FROM users WHERE lower(name) = lower($1)", checked_name(name))
    if alike and name not in (row["name"] for row in alike):
        raise WrongState(
            f"There is already a user named {alike[0]['name']}. Spell it that way, or choose another name.",
            code="USER_NAME_TAKEN",
        )
    await database.execute("INSERT INTO users (name) VALUES ($1) ON CONFLICT DO NOTHING", name)
    if (await get(database, name)).disabled:
        raise WrongState(f"The user {name} is disabled. Enable them first.")


async def get(database: Queryable, name: str) -> User:
    row = await database.fetchrow(f"SELECT {_COLUMNS} FROM users WHERE name = $1", checked_name(name))
    if row is None:
        raise NotFound(f"There is no user named {name}.")
    return User(*row)


async def list_(pool: Pool, *, after: str | None = None, limit: int | None = None) -> list[User]:
    rows = await pool.fetch(
        f"SELECT {_COLUMNS} FROM users WHERE name > $1 ORDER BY name LIMIT $2", after or "", limit
    )
    return [User(*row) for row in rows]


async def disable(pool: Pool, name: str) -> User:
    """Ends the user's sessions and invitation. Their keys are refused until they are enabled again."""
    async with pool.acquire() as connection, connection.transaction():
        await _require_another_operator(connection, checked_name(name))
        await connection.execute("UPDATE users SET disabled = true WHERE name = $1", name)
        await connection.execute("DELETE FROM sessions WHERE user_name = $1", name)
        await connection.execute("DELETE FROM invitations WHERE user_name = $1", name)
        return await get(connection, name)


async def enable(pool: Pool, name: str) -> User:
    await pool.execute("UPDATE users SET disabled = false WHERE name = $1", checked_name(name))
    return await get(pool, name)


async def grant(pool: Pool, name: str, scope: Grant) -> User:
    """Their sessions have it at once. Keys that they made earlier gain nothing."""
    await pool.execute(f"UPDATE users SET {_GRANTED_IN[scope]} = true WHERE name = $1", checked_name(name))
    return await get(pool, name)


async def withdraw(pool: Pool, name: str, scope: Grant) -> User:
    """Their keys lose it too. One that had `admin` is left with what signing in gives."""
    async with pool.acquire() as connection, connection.transaction():
        if scope == "admin":
            await _require_another_operator(connection, checked_name(name))
        elif (await get(connection, name)).operator:
            raise WrongState(f"{name} is an operator, and so has every scope. Withdraw admin first.")
        await connection.execute(f"UPDATE users SET {_GRANTED_IN[scope]} = false WHERE name = $1", name)
        user = await get(connection, name)
        if scope == "admin":
            await connection.execute(_TAKE_FROM_KEYS, name, "admin", SIGN_IN_SCOPES)
        # An operator can put this scope on a key with no grant of it.
        if not user.builds_images:
            await connection.execute(_TAKE_FROM_KEYS, name, "build:images", None)
        return user


async def _require_another_operator(connection: Connection, name: str) -> None:
    """Locks until the transaction ends, so that two operators cannot remove each other at once."""
    await connection.execute("SELECT pg_advisory_xact_lock(hashtext('runstone operators'))")
    able = await connection.fetch(
        "SELECT name FROM users WHERE NOT disabled AND ((operator AND password_hash IS NOT NULL) OR EXISTS"
        " (SELECT FROM api_keys WHERE user_name = name AND 'admin' = ANY(scopes) AND revoked_at IS NULL))"
    )
    if [row["name"] for row in able] == [name]:
        raise WrongState(
            f"{name} is the only operator who can get in. Make someone else an operator first.",
            code="LAST_OPERATOR",
        )
