"""What the Merkle tree holds for an event: its position and its cover.

A cover commits to the event and can be shown in its place. Its mark lets whoever holds a challenge or a
stream see that the event is none of theirs, and tells them nothing else. An event that continues a stream is
marked with the hash of the one before it. An episode's first event is marked under its challenge version's
digest, which is salted, so it cannot be had from a slug. The veil hides the event's own hash, by which the
hidden events of one stream could otherwise be strung together and counted. A private trial's first event is
marked as one, so that even an export of the whole log can hide it, and show that it hides nothing else.
"""

import contextlib
from hashlib import sha256

import msgspec
from msgspec import Struct

from runstone.engine.domain.events.chain import NO_HASH
from runstone.engine.proof.merkle import leaf_hash

UNMARKED_BYTES, MARKED_BYTES = 64, 65
_CONTINUES, _OPENS = b"\x01", b"\x02"
_PRIVATE_TRIAL = b"private trial"


# All that is read of a stream's first event. Leaves never change, so no later version of it may move this.
class _Challenge(Struct):
    digest: str


class _Spec(Struct):
    challenge: _Challenge


class _Creation(Struct):
    spec: _Spec


class _Opening(Struct):
    private: bool


_decode_creation = msgspec.json.Decoder(_Creation).decode
_decode_opening = msgspec.json.Decoder(_Opening).decode


def opens_episode(wire_type: str) -> bool:
    return wire_type.startswith("created/")


def cover_of(
    time: bytes, hashed: bytes, previous: bytes, wire_type: str, body: bytes | msgspec.Raw, *, marked: bool
) -> bytes:
    """`time` is a commitment. The type and body are read only for a stream's first event."""
    if not marked:
        return time + hashed
    veil = sha256(time + hashed).digest()
    if previous != NO_HASH:
        return _CONTINUES + previous + veil
    key = hashed
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if opens_episode(wire_type):
            key = _decode_creation(body).spec.challenge.digest.encode()
        elif wire_type.startswith("trial_opened/") and _decode_opening(body).private:
            key = _PRIVATE_TRIAL
    return _opening(key, veil)


def leaf_of(position: int, cover: bytes) -> bytes:
    return leaf_hash(position.to_bytes(8) + cover)


def continues(cover: bytes) -> bytes | None:
    """The hash of the event before the one that a marked cover hides, or None where that opens a stream."""
    return cover[1:33] if cover[:1] == _CONTINUES else None


def opens_episode_of(cover: bytes, challenge_digest: str) -> bool:
    return cover == _opening(challenge_digest.encode(), cover[33:])


def opens_private_trial(cover: bytes) -> bool:
    return cover == _opening(_PRIVATE_TRIAL, cover[33:])


def _opening(key: bytes, veil: bytes) -> bytes:
    return _OPENS + sha256(key + veil).digest() + veil
