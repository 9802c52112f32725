"""How long a harness has worked."""

import contextlib
import time
from collections.abc import Iterator


class WorkClock:
    """It stands still while all of a harness's calls wait for their provider, so load decides no score."""

    def __init__(self) -> None:
        self._calls = self._waiting = 0
        self.restart()

    def restart(self) -> None:
        self._seconds, self._since = 0.0, time.monotonic()

    @property
    def seconds(self) -> float:
        self._advance()
        return self._seconds

    @property
    def milliseconds(self) -> int:
        return max(1, round(self.seconds * 1000))

    def set_to_at_least(self, seconds: float) -> None:
        self._seconds = max(self.seconds, seconds)

    @contextlib.contextmanager
    def counting(self, *, calls: int = 0, waiting: int = 0) -> Iterator[None]:
        """That many more calls are under way, or are waiting, within the block."""
        self._advance()
        self._calls, self._waiting = self._calls + calls, self._waiting + waiting
        try:
            yield
        finally:
            self._advance()
            self._calls, self._waiting = self._calls - calls, self._waiting - waiting

    def _advance(self) -> None:
        now = time.monotonic()
        if not self._calls or self._waiting < self._calls:
            self._seconds += now - self._since
        self._since = now
