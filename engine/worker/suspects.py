"""Telling an episode that kills its worker from those that were merely on it.

Every episode on a worker that dies is left with a fruitless attempt. One with several is a suspect, and a
worker runs one suspect at a time until it makes progress, so that the culprit's last attempts are its own.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS
from runstone.engine.running.base_journal import BaseJournal

SUSPECT_AFTER = MAX_FRUITLESS_ATTEMPTS // 2
TURN_WAIT_SECONDS = 1


class Suspects:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def admit(self, journal: BaseJournal[Any]) -> AsyncIterator[bool]:
        """False when another suspect is running here, and this one should try another worker."""
        if not SUSPECT_AFTER <= journal.state.fruitless_attempts < MAX_FRUITLESS_ATTEMPTS:
            yield True
        elif await self._take_turn():
            cleared = asyncio.create_task(journal.changed.until(lambda: not journal.state.fruitless_attempts))
            cleared.add_done_callback(lambda _: self._turn.release())
            try:
                yield True
            finally:
                cleared.cancel()
        else:
            yield False

    async def _take_turn(self) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(TURN_WAIT_SECONDS):
                return await self._turn.acquire()
        return False
