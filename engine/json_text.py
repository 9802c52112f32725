"""JSON from outside, whose text may be damaged: the damage becomes U+FFFD, not an error.

Long texts are worked through a slice at a time, so that a thread doing so lets the event loop run.
"""

import codecs
import re
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")

_SLICE_BYTES = 1 << 18
# Sound text and escapes, up to a bound, and then half a surrogate pair if one follows.
_UP_TO_A_LONE_SURROGATE = re.compile(
    rb"(?:[^\\]{1,1000}|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\(?!ud[89a-f][0-9a-f]{2}).?){0,500}"
    rb"(?:\\u(d[c-f][0-9a-f]{2}|d[89ab][0-9a-f]{2}(?!\\ud[c-f][0-9a-f]{2})))?",
    re.IGNORECASE | re.DOTALL,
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
            pass
        return msgspec.json.decode(_mended(data), type=type)
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def has_more_values_than(limit: int, data: bytes) -> bool:
    """A value may take two bytes as text and a hundred once decoded, so this is asked before decoding."""
    count, in_text, escape = 0, False, b""
    for start in range(0, len(data), _SLICE_BYTES):
        piece = (escape + data[start : start + _SLICE_BYTES]).replace(b"\\\\", b"")
        escape = b"\\" if piece.endswith(b"\\") else b""
        between_quotes = piece.replace(b'\\"', b"").split(b'"')
        structure = b"".join(between_quotes[in_text::2])
        count += sum(map(structure.count, (b",", b"[", b"{")))
        if count > limit:
            return True
        in_text ^= len(between_quotes) % 2 == 0
    return False


def _mended(data: bytes) -> bytearray:
    mended = bytearray()
    slices = (data[start : start + _SLICE_BYTES] for start in range(0, len(data), _SLICE_BYTES))
    for text in codecs.iterdecode(slices, "utf-8", "replace"):
        mended += text.encode()
    with memoryview(mended) as in_place:
        for found in _UP_TO_A_LONE_SURROGATE.finditer(mended):
            if found.lastindex:
                in_place[found.start(1) : found.end(1)] = b"fffd"
    return mended
