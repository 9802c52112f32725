"""Limits password guessing, across every process on the database."""

import math
from datetime import timedelta

from runstone.engine.accounts.tokens import hashed
from runstone.engine.errors import LimitReached
from runstone.engine.log.database import Pool, Queryable

WINDOW = timedelta(minutes=15)
# One address is stopped long before it could lock a user out for everyone else.
PER_USER_AND_ADDRESS = 10
PER_ADDRESS = 100
PER_USER = 100


def _limits(user: str, address: str) -> dict[str, int]:
    # Hashed, because people type their password into the name field.
    name = hashed(user).hex()
    # A proxy passes on whatever X-Forwarded-For holds, and an index entry has a size limit.
    address = address[:100]
    return {f"{name} {address}": PER_USER_AND_ADDRESS, address: PER_ADDRESS, name: PER_USER}


async def count(pool: Pool, user: str, address: str) -> None:
    """Counted before the password is checked, so that guesses sent together gain nothing."""
    limits = _limits(user, address)
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext('runstone sign-in'))")
        await connection.execute("DELETE FROM sign_in_attempts WHERE at < now() - $1::interval", WINDOW)
        wait: timedelta | None = await connection.fetchval(
            "SELECT max(at) + $3::interval - now()"
            " FROM unnest($1::text[], $2::integer[]) limits (name, most),"
            " LATERAL (SELECT at FROM sign_in_attempts WHERE subject = name"
            " ORDER BY at DESC OFFSET most - 1 LIMIT 1) oldest_that_counts",
            list(limits),
            list(limits.values()),
            WINDOW,
        )
        if wait is not None:
            seconds = max(1, math.ceil(wait.total_seconds()))
            message = f"Too many failed sign-ins. Try again in {math.ceil(seconds / 60)} min."
            raise LimitReached(message, retry_after=seconds)
        await connection.execute(
            "INSERT INTO sign_in_attempts (subject) SELECT unnest($1::text[])", list(limits)
        )


async def forgive(pool: Pool, user: str, address: str) -> None:
    """Takes back this user's attempts from this address, and no one else's."""
    subjects = list(_limits(user, address))
    await pool.execute(
        "DELETE FROM sign_in_attempts WHERE subject = ANY($1::text[])"
        " AND at IN (SELECT at FROM sign_in_attempts WHERE subject = $2)",
        subjects,
        subjects[0],
    )


async def forget(database: Queryable, user: str) -> None:
    """Guesses at a password that has been replaced no longer count against its user, from any address."""
    await database.execute(
        "DELETE FROM sign_in_attempts WHERE split_part(subject, ' ', 1) = $1", hashed(user).hex()
    )
