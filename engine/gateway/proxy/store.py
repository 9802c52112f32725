"""All that the gateway needs of whoever runs it: leave to make a call, and somewhere to keep it."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.gateway.proxy.protocols import Declined
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.failure import ProviderFailure


class CallStore(ABC):
    @abstractmethod
    def permit(self, expected: Tokens, *, free: bool) -> AbstractAsyncContextManager[None]:
        """Held from before a call is sent until it is kept. Raises Declined once the budget is spent."""

    @abstractmethod
    async def keep(self, call: RecordedCall, counted: Tokens) -> None:
        """Returns once the call is durable. Calls are kept in the order in which this is called.

        `counted` is what to charge for it: the provider's counts, or an estimate where it gave none.
        """

    @abstractmethod
    def lose(self, tokens: Tokens) -> None:
        """Charges for a response that the provider broke off, whether or not the call is tried again."""

    async def pause(self, seconds: float, fault: str) -> None:
        """The wait before a call that met this fault is tried again. Raising Halted gives the call up."""
        await asyncio.sleep(seconds)

    @abstractmethod
    def provider_failed(self, failure: ProviderFailure) -> None:
        """Unless this raises Declined, the failure is kept as the call's outcome, and the harness goes on."""


class Cap:
    """A limit on what calls use, which is known only once they end.

    Calls run side by side while there is room for the most that each may use, and then one at a time. So
    however many a harness starts at once, only the last can pass the limit.
    """

    def __init__(self, limit: int, used: int, reached: Declined) -> None:
        self._limit, self._used, self._reached = limit, used, reached
        self._held = self._largest = 0
        self._changed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def holding(self, expected: int) -> AsyncIterator[None]:
        while self._held and self._used + self._held >= self._limit:
            self._changed.clear()
            await self._changed.wait()
        if self._used >= self._limit:
            raise self._reached.with_traceback(None)
        share = max(1, expected, self._largest)
        self._held += share
        try:
            yield
        finally:
            self._held -= share
            self._changed.set()

    def charge(self, amount: int) -> None:
        self._used += amount
        self._largest = max(self._largest, amount)
