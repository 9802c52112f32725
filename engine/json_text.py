"""JSON from outside, whose text may be damaged: the damage becomes U+FFFD, not an error."""

import json
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")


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
    """The standard parser takes lone surrogates, and a round trip through UTF-16 replaces them."""
    try:
        text = json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)
    except ValueError as error:
        raise msgspec.DecodeError(f"JSON is malformed or truncated: {error}") from None
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
