"""The one retry policy."""

import random

from runstone.engine.providers.failure import Fault
from runstone.engine.providers.settings import ProviderSettings

MAX_BACKOFF_SECONDS = 15
DEFAULT_RETRIES = 5

_MAY_CLEAR = {"unreachable", "connection_lost", "overloaded", "provider_error", "invalid_response"}
# Each of these has already taken long, so it gets one more try.
_TIMEOUTS = {"timeout", "connect_timeout"}


class Retries:
    """What one call has left to spend. A busy provider spends only waiting time; others spend tries too."""

    def __init__(self, provider: ProviderSettings) -> None:
        self.made = 0
        self._backoff = provider.backoff_seconds
        self._tries_left = DEFAULT_RETRIES if provider.max_retries is None else provider.max_retries
        # An operator who sets max_retries means it for every 5xx.
        self.waited_out = (
            ("rate_limited", "overloaded") if provider.max_retries is None else ("rate_limited",)
        )
        self._seconds_left = provider.max_wait_seconds
        self._timed_out = False

    def wait_after(self, fault: Fault) -> float | None:
        """Seconds to wait before the next attempt, or None to give up."""
        if fault.code not in self.waited_out:
            may_clear = not self._timed_out if fault.code in _TIMEOUTS else fault.code in _MAY_CLEAR
            if not (may_clear and self._tries_left):
                return None
            self._timed_out |= fault.code in _TIMEOUTS
            self._tries_left -= 1
        asked = fault.retry_after or 0
        if fault.is_final or asked > self._seconds_left or self._seconds_left <= 0:
            return None
        # Jitter keeps calls that failed together from returning together.
        wait = min(asked + self._backoff * random.uniform(0.5, 1), self._seconds_left)
        self._seconds_left -= wait
        self._backoff = max(self._backoff, min(self._backoff * 2, MAX_BACKOFF_SECONDS))
        self.made += 1
        return wait
