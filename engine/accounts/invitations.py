"""One-time links that set a password. They are the only way to get one, so there is no default."""

from datetime import timedelta

from runstone.engine.accounts import attempts, passwords, users
from runstone.engine.accounts.tokens import hashed, new_secret
from runstone.engine.errors import Unauthenticated
from runstone.engine.log.database import Pool

LIFETIME = timedelta(days=3)
FIRST_OPERATOR = "operator"

_SPENT = "This link has been used, replaced or has expired. Ask an operator for a new one."


async def invite(pool: Pool, user: str, operator: bool = False) -> str:
    """Makes the user if there is none, and replaces their earlier link. An operator stays one."""
    await users.ensure(pool, user)
    secret = new_secret("rsi")
    await pool.execute(
        "WITH promoted AS (UPDATE users SET operator = true WHERE name = $1 AND $4)"
        " INSERT INTO invitations (user_name, secret_hash, expires_at) VALUES ($1, $2, now() + $3::interval)"
        " ON CONFLICT (user_name) DO UPDATE SET secret_hash = $2, expires_at = excluded.expires_at",
        user,
        hashed(secret),
        LIFETIME,
        operator,
    )
    return secret


async def invited_user(pool: Pool, secret: str) -> str:
    """Whose link this is, without using it up."""
    user: str | None = await pool.fetchval(
        "SELECT user_name FROM invitations WHERE secret_hash = $1 AND expires_at > now()", hashed(secret)
    )
    if user is None:
        raise Unauthenticated(_SPENT)
    return user


async def accept(pool: Pool, secret: str, password: str) -> str:
    """Sets the password, ends the user's sessions, lifts their lock-out, and returns their name."""
    user = await invited_user(pool, secret)
    password_hash = await passwords.hash_new(password)
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute("UPDATE users SET password_hash = $2 WHERE name = $1", user, password_hash)
        if not await connection.fetchval(
            "DELETE FROM invitations WHERE secret_hash = $1 RETURNING true", hashed(secret)
        ):
            raise Unauthenticated(_SPENT)
        await connection.execute("DELETE FROM sessions WHERE user_name = $1", user)
        await attempts.forget(connection, user)
    return user


async def first_operator(pool: Pool) -> str | None:
    """A new link while no operator has a password. It never promotes someone who can already sign in."""
    settled = await pool.fetchval(
        "SELECT EXISTS (SELECT FROM users"
        " WHERE (password_hash IS NOT NULL AND (operator OR name = $1)) OR (name = $1 AND disabled))",
        FIRST_OPERATOR,
    )
    if settled:
        return None
    # Not left to `invite`, which would refuse the name if someone has it in another letter case.
    await pool.execute("INSERT INTO users (name) VALUES ($1) ON CONFLICT DO NOTHING", FIRST_OPERATOR)
    return await invite(pool, FIRST_OPERATOR, operator=True)
