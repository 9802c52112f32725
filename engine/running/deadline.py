"""An episode's deadline. Its worker keeps it, since only that knows how long the episode has had to queue."""

import asyncio
import math
import time
from collections.abc import Callable

import structlog

from runstone.engine.clock import now_us
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.running.journal import Journal

TICK_SECONDS = 0.25
# A crash forgets less time in the queue than this.
RECORD_AFTER_MS = 60_000

logger = structlog.get_logger()


class Deadline:
    """`pace` gives how fast the deadline's clock runs at that moment, from 0 to 1."""

    def __init__(self, journal: Journal, attempt: int, pace: Callable[[], float]) -> None:
        self._journal, self._attempt, self._pace = journal, attempt, pace
        self._unrecorded_ms = 0

    async def keep(self) -> None:
        """Runs until it is cancelled. An own-machine run often has no worker, so it is left to the API."""
        while not self._journal.state.takes_answers:
            if self._overdue(self._journal.state) and (await self._journal.decide(self._overdue))[0]:
                logger.info("episode expired", reason="deadline")
            began = time.monotonic()
            await asyncio.sleep(TICK_SECONDS)
            self._unrecorded_ms += round((time.monotonic() - began) * (1 - self._pace()) * 1000)
            if self._unrecorded_ms >= RECORD_AFTER_MS:
                await self.record()

    async def record(self) -> None:
        """Tells later attempts of the time in the queue."""
        if queued_ms := self._unrecorded_ms:
            queued = events.TimeQueued(queued_ms)
            await self._journal.decide(lambda state: queued if self._is_ours(state) else None)
            self._unrecorded_ms -= queued_ms

    def _is_ours(self, state: EpisodeState) -> bool:
        return state.is_open and state.attempt_is_live and state.attempt == self._attempt

    def _overdue(self, state: EpisodeState) -> events.Failed | None:
        now = now_us() - self._unrecorded_ms * 1000
        return decider.expire(state, now, math.inf) if self._is_ours(state) else None
