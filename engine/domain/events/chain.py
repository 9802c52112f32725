"""The hashes that tie an event to its stream, its content and its time.

An event's hash covers salted commitments to its body and its content, not the bytes themselves. So either
can be withheld or erased while the chain, and the event's stream, version and type, still verify.
"""

from hashlib import sha256

from msgspec import Raw

SALT_BYTES = 16
NO_HASH = bytes(32)


def commitment(salt: bytes, data: bytes | Raw) -> bytes:
    return sha256(salt + data).digest()


def event_hash(
    previous: bytes, stream: str, version: int, wire_type: str, body: bytes, content: bytes | None
) -> bytes:
    """`body` and `content` are commitments. A stream's first event follows NO_HASH."""
    return sha256(
        previous + body + (content or NO_HASH) + f"{stream} {version} {wire_type}".encode()
    ).digest()


def time_commitment(salt: bytes, time_us: int) -> bytes:
    """Under the body's salt, so that sealing an event also hides how long its step took."""
    return sha256(salt + time_us.to_bytes(8)).digest()
