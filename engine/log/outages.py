"""Waiting for a database that is away or full, where giving up would throw away what was paid for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from runstone.engine.errors import Unavailable
from runstone.engine.log.database import OUTAGES, Pool, as_refusal
from runstone.engine.log.feed import Signal

T = TypeVar("T")

RETRY_SECONDS = 0.5


class Outages:
    """`current` is what is wrong, for as long as anything in this process is waiting for it to pass."""

    def __init__(self, pool: Pool) -> None:
        self.current: Unavailable | None = None
        self._pool = pool
        self._waiting = 0
        self._passed = Signal()

    def is_worth_waiting_for(self, error: BaseException) -> bool:
        return isinstance(error, (*OUTAGES, Unavailable)) and not self._pool.is_closing()

    async def outlast(self, action: Callable[[], Awaitable[T]]) -> T:
        """Tries it until it meets no outage, so it must be safe to repeat."""
        is_counted = False
        try:
            while True:
                try:
                    return await action()
                except Exception as error:
                    if not self.is_worth_waiting_for(error):
                        raise
                    self._note(error if isinstance(error, Unavailable) else as_refusal(error))
                self._waiting, is_counted = self._waiting + (not is_counted), True
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            self._waiting -= is_counted
            if self.current and not self._waiting:
                self.current = None
                self._passed.fire()

    async def passed(self) -> None:
        await self._passed.until(lambda: self.current is None)

    def _note(self, outage: Unavailable) -> None:
        if self.current is None:
            structlog.get_logger().warning("waiting for the database", problem=outage.message)
        self.current = outage
