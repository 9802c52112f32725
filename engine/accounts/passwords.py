"""Argon2id, off the event loop."""

import asyncio
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from runstone.engine.errors import InvalidInput

SHORTEST = 12
LONGEST = 1024

_hasher = PasswordHasher()
# Each hash takes 64 MiB, so a crowd of sign-ins must queue.
_threads = ThreadPoolExecutor(2, thread_name_prefix="passwords")


def check_length(password: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InvalidInput(f"A password has {SHORTEST} to {LONGEST:,} characters.")


async def hash_new(password: str) -> str:
    check_length(password)
    return await asyncio.wrap_future(_threads.submit(_hasher.hash, _as_bytes(password)))


async def matches(stored: str | None, password: str) -> bool:
    """Takes as long with nothing stored, so that timing does not tell which users exist."""
    secret = _as_bytes(password[: LONGEST + 1])
    if stored is None:
        await asyncio.wrap_future(_threads.submit(_hasher.hash, secret))
        return False
    try:
        return await asyncio.wrap_future(_threads.submit(_hasher.verify, stored, secret))
    except VerificationError:
        return False


def _as_bytes(password: str) -> bytes:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
