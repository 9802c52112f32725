"""Spans in OTLP's JSON encoding, where ids are in hex, and 64-bit numbers are text."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from runstone import __version__
from runstone.api.views.common import as_time

Attributes = dict[str, Any]

_INTERNAL, _CLIENT = 1, 3
_ERROR = 2


class TraceSpan(NamedTuple):
    """Ids come from the episode and the `path`, so every export has the same. The parent's is one shorter."""

    path: tuple[int | str, ...]
    name: str
    start: datetime
    end: datetime
    attributes: Attributes
    error: str | None = None
    is_call: bool = False
    events: Sequence[tuple[str, Attributes]] = ()

    def encode(self, episode_id: str) -> bytes:
        def id_of(path: tuple[int | str, ...]) -> str:
            return sha256(msgspec.json.encode([episode_id, *path])).hexdigest()[:16]

        end = _nanoseconds(self.end)
        span = {
            "traceId": sha256(episode_id.encode()).hexdigest()[:32],
            "spanId": id_of(self.path),
            "parentSpanId": id_of(self.path[:-1]) if self.path else "",
            "name": self.name,
            "kind": _CLIENT if self.is_call else _INTERNAL,
            "startTimeUnixNano": _nanoseconds(self.start),
            "endTimeUnixNano": end,
            "attributes": _pairs(self.attributes | {"error.type": self.error}),
            "events": [
                {"timeUnixNano": end, "name": name, "attributes": _pairs(attributes)}
                for name, attributes in self.events
            ],
            "status": {"code": _ERROR, "message": self.error} if self.error else {},
        }
        return msgspec.json.encode(span)


def request_line(spans: Sequence[bytes]) -> bytes:
    scope = {"scope": {"name": "runstone", "version": __version__}, "spans": list(map(msgspec.Raw, spans))}
    resource = {"attributes": _pairs({"service.name": "runstone", "service.version": __version__})}
    return msgspec.json.encode({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}) + b"\n"


def _nanoseconds(time: datetime) -> str:
    return str((time - as_time(0)) // timedelta(microseconds=1) * 1000)


def _pairs(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items() if value is not None]


def _value(value: object) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": list(map(_value, value))}}
    return {"stringValue": value}
