"""JSON from outside, whose text may be damaged: the damage becomes U+FFFD, not an error."""

import re
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")

# Escaped backslashes and whole pairs are matched too, so that the scan cannot start inside one.
_ESCAPE = re.compile(
    rb"\\(?:\\|u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(u(?i:d[89a-f][0-9a-f]{2})))"
)


@overload
def decode_json(data: bytes, type: type[T]) -> T: ...
@overload
def decode_json(data: bytes, type: Any = ...) -> Any: ...
def decode_json(data: bytes, type: Any = Any) -> Any:
    """Decode as msgspec does. Raises only msgspec.DecodeError and its subclass ValidationError."""
    try:
        try:
            return msgspec.json.decode(data, type=type)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(_mended(data), type=type)
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def _mended(data: bytes) -> str:
    paired = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)
    return paired.decode(errors="replace")
