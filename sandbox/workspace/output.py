"""Output of any length and kind, as short text."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\x7f\ufffd]")
_BINARY_SHARE = 0.25
_BINARY_SHOWN = 200


class Excerpt:
    """Keeps the start and the end of what it is given."""

    def __init__(self, size: int) -> None:
        self._half = size // 2
        self._start = self._end = b""
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = self._half - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-self._half :]

    def text(self) -> str:
        kept = self._start + self._end
        whole, unprintable = _UNPRINTABLE.subn("\ufffd", kept.decode(errors="replace"))
        if len(kept) > 2 * _BINARY_SHOWN and unprintable > _BINARY_SHARE * len(whole):
            return self._cut(kept[:_BINARY_SHOWN], kept[-_BINARY_SHOWN:], "bytes of binary output")
        return whole if len(kept) == self.total else self._cut(self._start, self._end, "bytes")

    def _cut(self, start: bytes, end: bytes, what: str) -> str:
        gap = f"\n[{self.total - len(start) - len(end):,} {what} left out]\n"
        return gap.join(_UNPRINTABLE.sub("\ufffd", part.decode(errors="replace")) for part in (start, end))
