"""What the calls on one channel are waiting for, so that a run which stands still can say why."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass

from runstone.engine.domain.episode.causes import OF_THE_PROVIDER, Holdup

# A shorter wait for a place or an answer is nothing to remark on.
PATIENCE_SECONDS = 10


@dataclass
class Occupancy:
    """How many places an episode holds, how many more it waits for, and the most that it could hold."""

    held: int = 0
    awaited: int = 0
    most: int = 1

    @property
    def pace(self) -> float:
        """How fast it goes, as a share of how fast it would go with those places to itself."""
        return min(1, self.held / min(self.held + self.awaited, self.most)) if self.awaited else 1


class Waits:
    """Each task makes one call at a time, and says here what that call has come to."""

    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._calls: dict[asyncio.Task[object] | None, tuple[str, float]] = {}

    def begin(self, code: str) -> None:
        """`code` is "busy" while queueing, "slow" once sent, and else the fault being waited out."""
        self._calls[asyncio.current_task()] = code, time.monotonic()

    def end(self) -> None:
        self._calls.pop(asyncio.current_task(), None)

    def holdup(self) -> Holdup | None:
        who, long_ago = f"The provider {self._provider!r}", time.monotonic() - PATIENCE_SECONDS
        calls = self._calls.values()
        if faults := Counter(code for code, _ in calls if code in OF_THE_PROVIDER):
            ((code, _),) = faults.most_common(1)
            return Holdup(code, f"{who} {OF_THE_PROVIDER[code]}. Runstone is waiting, and trying again.")
        overdue = {code for code, since in calls if since <= long_ago}
        if "slow" in overdue:
            return Holdup("slow", f"{who} has left a call unanswered for over {PATIENCE_SECONDS} s.")
        if overdue and all(code == "busy" for code, _ in calls):
            return Holdup("busy", f"{who} is taken up with other runs. This one is waiting for its turn.")
        return None
