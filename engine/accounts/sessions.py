"""Signing in with a password. A session is a secret in a cookie."""

import hmac
from datetime import timedelta

from runstone.engine.accounts import attempts, passwords, users
from runstone.engine.accounts.caller import SCOPES, Caller
from runstone.engine.accounts.tokens import hashed, new_secret
from runstone.engine.errors import Unauthenticated
from runstone.engine.log.database import Pool

LIFETIME = timedelta(days=14)


async def sign_in(pool: Pool, user: str, password: str, address: str) -> str:
    """Returns the session's secret. An unknown user, a disabled one and a wrong password look alike."""
    await attempts.count(pool, user, address)
    stored = None
    if users.is_name(user):
        stored = await pool.fetchval("SELECT password_hash FROM users WHERE name = $1", user)
    secret = new_secret("rss")
    # The user is read again under a lock: the password may have been reset while it was being checked.
    if not await passwords.matches(stored, password) or not await pool.fetchval(
        "INSERT INTO sessions (secret_hash, user_name, expires_at) SELECT $1, name, now() + $2::interval"
        " FROM users WHERE name = $3 AND password_hash = $4 AND NOT disabled FOR SHARE RETURNING true",
        hashed(secret),
        LIFETIME,
        user,
        stored,
    ):
        raise Unauthenticated("The user name or the password is wrong.")
    await attempts.forgive(pool, user, address)
    await pool.execute("DELETE FROM sessions WHERE expires_at < now()")
    return secret


async def authenticate(pool: Pool, secret: str) -> Caller:
    row = await pool.fetchrow(
        "SELECT name, operator FROM sessions JOIN users ON name = user_name"
        " WHERE secret_hash = $1 AND expires_at > now() AND NOT disabled",
        hashed(secret),
    )
    if row is None:
        raise Unauthenticated("Your session has ended. Sign in again.")
    scopes = frozenset(scope for scope in SCOPES if scope != "admin" or row["operator"])
    return Caller(row["name"], scopes, session=True)


async def sign_out(pool: Pool, secret: str) -> None:
    await pool.execute("DELETE FROM sessions WHERE secret_hash = $1", hashed(secret))


def csrf_token(secret: str) -> str:
    """Bound to the session, and safe to put in a page: the secret cannot be worked out from it."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", "sha256").hexdigest()
