"""Following work that outlives its server, and so outlasting a restart."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from runstone.engine.errors import LimitReached, Unavailable

OUTAGE_SECONDS = 120


class _Ends(Protocol):
    @property
    def is_open(self) -> bool: ...


T = TypeVar("T")
Followed = TypeVar("Followed", bound=_Ends)


def outlasting(read: Callable[[], T]) -> T:
    """Tries again for `OUTAGE_SECONDS` from its first failure."""
    give_up_at = math.inf
    while True:
        try:
            return read()
        except (Unavailable, LimitReached):
            give_up_at = min(give_up_at, time.monotonic() + OUTAGE_SECONDS)
            if time.monotonic() > give_up_at:
                raise
        time.sleep(0.5)


def follow(read: Callable[[], Followed]) -> Iterator[Followed]:
    """Each reading, up to the first that is not open. `read` must do its own waiting."""
    while True:
        yield (now := outlasting(read))
        if not now.is_open:
            return
