"""Signing in with a password. A session is a secret in a cookie."""

import hmac
from datetime import timedelta

from runstone.engine.accounts import attempts, invitations, passwords, users
from runstone.engine.accounts.caller import SIGN_IN_SCOPES, Caller, Grant
from runstone.engine.accounts.tokens import hashed, new_secret
from runstone.engine.errors import Forbidden, Unauthenticated
from runstone.engine.log.database import Pool

LIFETIME = timedelta(days=14)


async def sign_in(pool: Pool, user: str, password: str, address: str) -> str:
    """Returns the session's secret. An unknown user, a disabled one and a wrong password look alike."""
    stored = await _matching_hash(pool, user, password, address)
    if stored is None or (secret := await _open(pool, user, stored)) is None:
        raise Unauthenticated("The user name or the password is wrong.")
    await attempts.forgive(pool, user, address)
    return secret


async def sign_in_by_link(pool: Pool, link_secret: str, password: str) -> str:
    """Sets the password and opens a session. A link is no guess, so no limit on guessing holds it up."""
    user = await invitations.accept(pool, link_secret, password)
    if (secret := await _open(pool, user, await _stored_hash(pool, user))) is None:
        raise Unauthenticated("This account has just been changed. Ask an operator for a new link.")
    return secret


async def change_password(
    pool: Pool, user: str, current: str, new: str, address: str, *, keep: str | None
) -> None:
    """Ends the user's link, and every session of theirs but `keep`."""
    passwords.check_length(new)
    wrong = Forbidden("The current password is wrong.", code="WRONG_PASSWORD")
    if (stored := await _matching_hash(pool, user, current, address)) is None:
        raise wrong
    new_hash = await passwords.hash_new(new)
    async with pool.acquire() as connection, connection.transaction():
        if not await connection.fetchval(
            "UPDATE users SET password_hash = $3 WHERE name = $1 AND password_hash = $2 RETURNING true",
            user,
            stored,
            new_hash,
        ):
            raise wrong
        await connection.execute(
            "DELETE FROM sessions WHERE user_name = $1 AND secret_hash <> $2", user, hashed(keep or "")
        )
        await connection.execute("DELETE FROM invitations WHERE user_name = $1", user)
    await attempts.forgive(pool, user, address)


async def _matching_hash(pool: Pool, user: str, password: str, address: str) -> str | None:
    """The stored hash, if this is the user's password. It counts as a guess until it is forgiven."""
    await attempts.count(pool, user, address)
    stored = await _stored_hash(pool, user) if users.is_name(user) else None
    return stored if await passwords.matches(stored, password) else None


async def _stored_hash(pool: Pool, user: str) -> str | None:
    stored: str | None = await pool.fetchval("SELECT password_hash FROM users WHERE name = $1", user)
    return stored


async def _open(pool: Pool, user: str, password_hash: str | None) -> str | None:
    """The user is read again under a lock: the password may have been reset while it was being checked."""
    await pool.execute("DELETE FROM sessions WHERE expires_at < now()")
    secret = new_secret("rss")
    opened = await pool.fetchval(
        "INSERT INTO sessions (secret_hash, user_name, expires_at) SELECT $1, name, now() + $2::interval"
        " FROM users WHERE name = $3 AND password_hash = $4 AND NOT disabled FOR SHARE RETURNING true",
        hashed(secret),
        LIFETIME,
        user,
        password_hash,
    )
    return secret if opened else None


async def authenticate(pool: Pool, secret: str) -> Caller:
    row = await pool.fetchrow(
        "SELECT name, operator, builds_images FROM sessions JOIN users ON name = user_name"
        " WHERE secret_hash = $1 AND expires_at > now() AND NOT disabled",
        hashed(secret),
    )
    if row is None:
        raise Unauthenticated("Your session has ended. Sign in again.")
    granted: dict[Grant, bool] = {"admin": row["operator"], "build:images": row["builds_images"]}
    return Caller(row["name"], frozenset([*SIGN_IN_SCOPES, *filter(granted.get, granted)]), session=True)


async def sign_out(pool: Pool, secret: str) -> None:
    await pool.execute("DELETE FROM sessions WHERE secret_hash = $1", hashed(secret))


def csrf_token(secret: str) -> str:
    """Bound to the session, and safe to put in a page: the secret cannot be worked out from it."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", "sha256").hexdigest()
