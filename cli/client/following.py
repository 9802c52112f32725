"""Following work that outlives its server, and so outlasting a restart."""

import time
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from runstone.engine.errors import LimitReached, Unavailable

OUTAGE_SECONDS = 120


class _Ends(Protocol):
    @property
    def is_open(self) -> bool: ...


T = TypeVar("T", bound=_Ends)


def follow(read: Callable[[], T], every: float) -> Iterator[T]:
    """Each reading, up to the first that is not open. `read` waits for up to `every` seconds."""
    answered_at = time.monotonic()
    while True:
        try:
            now = read()
        except (Unavailable, LimitReached):
            if time.monotonic() > answered_at + every + OUTAGE_SECONDS:
                raise
            time.sleep(0.5)
            continue
        answered_at = time.monotonic()
        yield now
        if not now.is_open:
            return
