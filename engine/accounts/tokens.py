"""Random secrets. They cannot be guessed, so a fast hash is enough to store them."""

import secrets
from hashlib import sha256


def new_secret(prefix: str) -> str:
    """The prefix lets a person, or a secret scanner, tell what has leaked."""
    return f"{prefix}_{secrets.token_hex(24)}"


def hashed(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
