"""Each user's request rate, as one API process sees it."""

import time

from runstone.engine.errors import LimitReached


class RequestRate:
    """A token bucket that holds one second's worth of requests."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, user: str) -> None:
        now = time.monotonic()
        left, counted_at = self._buckets.get(user, (self._per_second, now))
        left = min(self._per_second, left + (now - counted_at) * self._per_second)
        if left < 1:
            message = f"You are over the limit of {self._per_second:,} requests a second."
            raise LimitReached(message, retry_after=1, code="RATE_LIMITED")
        self._buckets[user] = (left - 1, now)
