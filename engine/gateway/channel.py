"""The channel through which one episode, or one trial, calls one model."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple

from runstone.engine import metrics
from runstone.engine.domain import events
from runstone.engine.domain.generation import GenerationSettings, ModelRequest, Reply, Usage
from runstone.engine.errors import InvalidInput
from runstone.engine.gateway.budget import Budget, OverBudget
from runstone.engine.gateway.shared_cap import SharedCap
from runstone.engine.gateway.waits import Occupancy, Waits
from runstone.engine.halting import Halt, Halted
from runstone.engine.log.outages import Outages
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.client import Line, ModelClient
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.replies import cost_of
from runstone.engine.providers.settings import Price

RecordLoss = Callable[[events.TokensLost], object]


class Stop(NamedTuple):
    """The message is fit to publish."""

    reason: events.StopReason
    message: str


def in_full(failure: ProviderFailure) -> str:
    """With the provider's own words, which may quote the prompt and so belong to one step alone."""
    said = failure.detail and failure.detail not in failure.message
    return f"{failure.message} It said: {failure.detail}" if said else failure.message


class Channel:
    """Once `halt` is set no call begins and none is tried again. A call that has been sent is left to land.

    `stopped_by` is why the episode cannot go on: its budget, or a failure that every call would meet.
    `occupancy` counts the calls on all of the episode's channels in this process.
    """

    def __init__(
        self,
        models: ModelClient,
        model: str,
        concurrency: int,
        queues: list[asyncio.Semaphore],
        occupancy: Occupancy,
        budget: Budget,
        find_shared_cap: Callable[[], Awaitable[SharedCap | None]],
        outages: Outages,
        record: RecordLoss,
    ) -> None:
        self.model, self.concurrency, self.halt = model, concurrency, Halt()
        self._models, self._queues, self._budget, self._outages = models, queues, budget, outages
        self._find_shared_cap, self._record = find_shared_cap, record
        self._shared_cap: SharedCap | None = None
        self._provider = model.partition(":")[0]
        self.stopped_by: Stop | None = None
        self.waits, self.occupancy = Waits(self._provider), occupancy
        self.fatal_failure: ProviderFailure | None = None

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Leave to make one call, checked against every limit at the last moment. Raises Halted."""
        with contextlib.ExitStack() as held:
            self.waits.begin("busy")
            held.callback(self.waits.end)
            with self._stopping_over_budget():
                # An outage's error here would cancel the episode's other calls, which are paid for.
                await self._outages.outlast(self._reserve)
                held.callback(self._budget.free)
                if shared_cap := self._shared_cap:
                    await self._outages.outlast(partial(shared_cap.reserve, self.halt))
                    held.callback(shared_cap.free)
                # Places come second, so that a call which waits for its budget keeps nobody from one.
                if await self._take_places(held):
                    await self._outages.outlast(self._confirm)
            if self._outages.current:
                # No answer is bought while others wait to be recorded.
                async with self.halt.interrupting():
                    await self._outages.passed()
            self.occupancy.held += 1
            try:
                yield
            finally:
                self.occupancy.held -= 1

    @contextlib.contextmanager
    def _stopping_over_budget(self) -> Iterator[None]:
        try:
            yield
        except OverBudget as over:
            self.stop(over.reason, over.message)
            raise Halted from None

    async def _reserve(self) -> None:
        self.halt.check()
        self._shared_cap = self._shared_cap or await self._find_shared_cap()
        await self._budget.reserve(self.model, self.halt)

    async def _confirm(self) -> None:
        if self._shared_cap:
            await self._shared_cap.confirm()
        await self._budget.confirm()
        self.halt.check()

    async def _take_places(self, held: contextlib.ExitStack) -> bool:
        """Returns whether it had to wait."""
        waited = False
        self.occupancy.awaited += 1
        try:
            for queue in self._queues:
                waited |= queue.locked()
                async with self.halt.interrupting() if waited else contextlib.nullcontext():
                    await queue.acquire()
                    held.callback(queue.release)
        finally:
            self.occupancy.awaited -= 1
        return waited

    async def complete(self, request: ModelRequest, *, private: bool) -> Reply:
        """Within a `turn`. Raises ProviderFailure, or Halted instead of waiting to try again."""
        self.waits.begin("slow")
        lose = partial(self.lose, private=private)
        with self._noting_failures():
            reply = await self._models.complete(self.model, request, self.pause, lose)
        asked = sum(len(message.content) for message in request.messages)
        self.charge(reply.usage, Tokens.charged_for(reply, asked))
        return reply

    async def line(self, settings: GenerationSettings) -> Line:
        """For a harness's calls, each of which needs a `turn` and a `charge`. Raises ProviderFailure."""
        with self._noting_failures():
            return await self._models.line(self.model, settings)

    @property
    def price(self) -> Price | None:
        return self._models.price(self.model)

    @property
    def is_capped(self) -> bool:
        return self._budget.is_capped

    def charge(self, usage: Usage, tokens: Tokens) -> None:
        """`tokens` has an estimate for each count that `usage` lacks."""
        self._budget.charge(self.model, usage, tokens, self.price)
        if self._shared_cap and usage.cost_nanodollars is not None:
            self._shared_cap.charge(usage.cost_nanodollars)
        metrics.MODEL_SECONDS.labels(self._provider).observe(usage.latency_ms / 1000)

    def lose(self, tokens: Tokens, *, private: bool) -> None:
        """Charges for a response that broke off."""
        cost = cost_of(tokens, self.price)
        self._budget.charge_lost(tokens, cost or 0)
        if self._shared_cap and cost:
            self._shared_cap.charge(cost)
        usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, cost_nanodollars=cost)
        self._record(events.TokensLost(private, usage))

    def note_failure(self, failure: ProviderFailure) -> None:
        metrics.PROVIDER_ERRORS.labels(self._provider, failure.code).inc()
        if failure.fatal:
            self._fail_for_good(failure.code, failure.message)

    @contextlib.contextmanager
    def _noting_failures(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as problem:
            raise self._fail_for_good("not_configured", f"On this worker: {problem.message}") from None
        except ProviderFailure as failure:
            self.note_failure(failure)
            raise

    def _fail_for_good(self, code: str, message: str) -> ProviderFailure:
        """Other steps fail with this too, so it leaves out the provider's words about this one."""
        self.fatal_failure = self.fatal_failure or ProviderFailure(code, message, fatal=True)
        self.stop("provider_failure", message)
        return self.fatal_failure

    def stop(self, reason: events.StopReason, message: str) -> None:
        self.stopped_by = self.stopped_by or Stop(reason, message)
        self.halt.set()

    async def pause(self, seconds: float, fault: str) -> None:
        """The wait before another try, which is bought only if the budget still allows. Raises Halted."""
        self.waits.begin(fault)
        async with self.halt.interrupting():
            await asyncio.sleep(seconds)
        with self._stopping_over_budget():
            await self._outages.outlast(self._confirm)
        self.waits.begin("slow")
