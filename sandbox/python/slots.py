"""Sharing a fixed number of slots fairly between sessions."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

# A session keeps a slot for this long while it has work. Changing at every execution would make
# many sessions spend their time on starting containers.
_TURN_SECONDS = 0.25


class SlotHold:
    """One session's hold on one slot, which passes from each of its executions to the next."""

    def __init__(self) -> None:
        self._ends: float | None = None

    def begin(self) -> None:
        """Called with a container in hand: waiting for one does not use up the turn."""
        self._ends = self._ends or time.monotonic() + _TURN_SECONDS

    def is_over(self) -> bool:
        return self._ends is None or time.monotonic() >= self._ends


class Slots:
    def __init__(self, count: int) -> None:
        self._free = count
        self._held: Counter[Hashable] = Counter()
        # In the order in which they are to be served.
        self._waiting: dict[Hashable, deque[asyncio.Future[SlotHold]]] = {}

    @asynccontextmanager
    async def hold(self, session: Hashable) -> AsyncIterator[SlotHold]:
        granted: asyncio.Future[SlotHold] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(session, deque()).append(granted)
        self._share_out()
        try:
            yield await granted
        finally:
            # Also reached when the slot was granted to a task that had just been cancelled.
            if not granted.cancel() and not granted.cancelled():
                self._release(session, granted.result())

    def _release(self, session: Hashable, turn: SlotHold) -> None:
        self._free += 1
        self._held -= Counter([session])
        if session in self._waiting:
            if turn.is_over():
                self._waiting[session] = self._waiting.pop(session)
            else:
                self._grant(session, turn)
        self._share_out()

    def _share_out(self) -> None:
        while self._free and self._waiting:
            self._grant(min(self._waiting, key=self._held.__getitem__), SlotHold())

    def _grant(self, session: Hashable, turn: SlotHold) -> None:
        queue = self._waiting[session]
        while queue:
            if not (waiter := queue.popleft()).cancelled():
                waiter.set_result(turn)
                self._free -= 1
                self._held[session] += 1
                break
        if not queue:
            del self._waiting[session]
