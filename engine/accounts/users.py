"""Users are never deleted, because the log names them for good."""

import re

from runstone.engine.accounts.records import User
from runstone.engine.errors import InvalidInput, NotFound
from runstone.engine.log.database import Pool, Queryable

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")
_COLUMNS = "name, operator, disabled, password_hash IS NOT NULL, created_at"


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def checked_name(text: str) -> str:
    if not is_name(text):
        raise InvalidInput(
            f"{text[:80]!r} is not a user name. Use up to 64 letters, digits and . _ @ + -, "
            "starting with a letter or digit."
        )
    return text


async def ensure(database: Queryable, name: str) -> User:
    await database.execute("INSERT INTO users (name) VALUES ($1) ON CONFLICT DO NOTHING", checked_name(name))
    return await get(database, name)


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
        await connection.execute("UPDATE users SET disabled = true WHERE name = $1", checked_name(name))
        await connection.execute("DELETE FROM sessions WHERE user_name = $1", name)
        await connection.execute("DELETE FROM invitations WHERE user_name = $1", name)
        return await get(connection, name)


async def enable(pool: Pool, name: str) -> User:
    await pool.execute("UPDATE users SET disabled = false WHERE name = $1", checked_name(name))
    return await get(pool, name)
