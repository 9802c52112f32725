"""Checks one exported event against its own hashes."""

from runstone.engine.audit.records import EventLine
from runstone.engine.domain.events.chain import commitment, event_hash, time_commitment
from runstone.engine.domain.events.registry import SEALABLE
from runstone.engine.proof.leaves import cover_of, leaf_of


class Damaged(Exception):
    pass


def checked_hash(line: EventLine, previous: bytes, *, marked: bool) -> bytes:
    """The event's hash, given that of the one before it in its stream."""
    if line.salt and line.body and line.time_us and not (line.body_commitment or line.time_commitment):
        body, time = commitment(line.salt, line.body), time_commitment(line.salt, line.time_us)
    elif (
        not (line.body_commitment and line.time_commitment)
        or line.salt
        or line.body
        or line.time_us
        or line.content
    ):
        raise Damaged("it is neither whole nor sealed")
    elif line.type in SEALABLE:
        body, time = line.body_commitment, line.time_commitment
    else:
        raise Damaged("it is sealed, and an event of this type is never private")
    if line.content and (
        not line.content_salt or commitment(line.content_salt, line.content) != line.content_commitment
    ):
        raise Damaged("its content is not what it committed to")
    hashed = event_hash(previous, line.stream, line.version, line.type, body, line.content_commitment)
    if (
        leaf_of(line.position, cover_of(time, hashed, previous, line.type, line.body, marked=marked))
        != line.leaf
    ):
        raise Damaged("its hash does not follow from its fields and the event before it in its stream")
    return hashed
