"""Events as bytes. This is the one place where a stored event is read."""

import msgspec

from runstone.engine.domain.events import Event
from runstone.engine.domain.events.registry import EVENT_TYPES, with_released

WIRE_TYPES = {each.shape: each.wire_type for each in EVENT_TYPES}
_DECODERS = {each.wire_type: msgspec.json.Decoder(each.shape).decode for each in EVENT_TYPES}

encode = msgspec.json.Encoder().encode


class UnreadableEvent(Exception):
    """Most likely written by a newer release."""


class Recorded(msgspec.Struct, frozen=True, gc=False):
    """An event, and where and when the log took it. Positions count from 0 and versions from 1."""

    position: int
    time_us: int
    stream: str
    version: int
    event: Event


def decode(wire_type: str, body: bytes | msgspec.Raw) -> Event:
    try:
        return _DECODERS[wire_type](body)
    except KeyError:
        raise UnreadableEvent(f"this release does not know the event type {wire_type!r}") from None
    except msgspec.DecodeError as error:
        raise UnreadableEvent(f"a {wire_type} event is malformed: {error}") from None


def name_of(event: Event) -> str:
    return WIRE_TYPES[type(event)].partition("/")[0]


def wire_types(*shapes: type[Event]) -> list[str]:
    return [WIRE_TYPES[shape] for shape in with_released(*shapes)]
