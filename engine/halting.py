"""Telling work to stop: what has not begun never does, and what is only waiting gives up."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class Halted(Exception):
    """The work was not done, and nothing is to be recorded for it."""


class Halt:
    def __init__(self) -> None:
        self.is_set = False
        self._waits: set[asyncio.Timeout] = set()

    def set(self) -> None:
        self.is_set = True
        while self._waits:
            self._waits.pop().reschedule(0)

    def check(self) -> None:
        if self.is_set:
            raise Halted

    @contextlib.asynccontextmanager
    async def interrupting(self) -> AsyncIterator[None]:
        """Cancels the block, and raises Halted, once this is set."""
        self.check()
        wait = asyncio.timeout(None)
        try:
            async with wait:
                self._waits.add(wait)
                yield
        except TimeoutError:
            if wait.expired():
                raise Halted from None
            raise
        finally:
            self._waits.discard(wait)
