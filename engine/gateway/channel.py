"""A worker's providers, and the channel through which one episode calls one of their models."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from runstone.engine import metrics
from runstone.engine.domain import events
from runstone.engine.domain.episode.lifecycle import Lifecycle
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.generation import GenerationSettings, ModelRequest, Reply
from runstone.engine.domain.trial.state import TrialState
from runstone.engine.errors import InvalidInput
from runstone.engine.gateway.budget import Budget, OverBudget
from runstone.engine.gateway.shared_cap import SharedCap, shared_cap_of
from runstone.engine.gateway.spending import Account
from runstone.engine.gateway.trial_budget import TrialBudget
from runstone.engine.gateway.waits import Waits
from runstone.engine.halting import Halt, Halted
from runstone.engine.log.outages import Outages
from runstone.engine.log.store import EventLog
from runstone.engine.providers.client import Line, ModelClient
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.settings import Price
from runstone.engine.settings import Limits


class Stop(NamedTuple):
    """The message is fit to publish."""

    reason: events.StopReason
    message: str


def in_full(failure: ProviderFailure) -> str:
    """With the provider's own words, which may quote the prompt and so belong to one step alone."""
    said = failure.detail and failure.detail not in failure.message
    return f"{failure.message} It said: {failure.detail}" if said else failure.message


class Gateway:
    def __init__(self, models: ModelClient, log: EventLog, limits: Limits) -> None:
        self._models, self._log, self._limits = models, log, limits
        self._accounts: dict[str, Account] = {}
        self._shared_caps: WeakValueDictionary[str, SharedCap] = WeakValueDictionary()
        self._places: WeakValueDictionary[tuple[str | None, str], asyncio.Semaphore] = WeakValueDictionary()

    def budget(self, episode: Lifecycle) -> Budget:
        return Budget(episode, self._account(episode.spec.payer))

    def trial_budget(self, episode: EpisodeState, trial: TrialState) -> Budget:
        return TrialBudget(self._log, episode, trial, self._account(episode.spec.payer))

    def _account(self, owner: str) -> Account:
        if owner not in self._accounts:
            self._accounts[owner] = Account(self._log.pool, self._limits, owner)
        return self._accounts[owner]

    async def _shared_cap(self, episode_id: str, spec: events.EpisodeSpec) -> SharedCap | None:
        """Every episode that shares a cap has one of its own too, which spares the rest this query."""
        cap_id = spec.max_cost_nanodollars and await shared_cap_of(self._log.pool, episode_id)
        return self._shared_caps.setdefault(cap_id, SharedCap(self._log.pool, cap_id)) if cap_id else None

    def channel(self, episode_id: str, spec: events.EpisodeSpec, model: str, budget: Budget) -> "Channel":
        try:
            concurrency = self._models.concurrency(model)
        except InvalidInput:
            concurrency = 1  # The first call will say what is wrong.
        # However many episodes a user has, they hold one provider's worth of places in its queue.
        queues = [
            self._places.setdefault((whose, model.partition(":")[0]), asyncio.Semaphore(concurrency))
            for whose in (spec.payer, None)
        ]
        shared_cap = partial(self._shared_cap, episode_id, spec)
        return Channel(self._models, model, concurrency, queues, budget, shared_cap, self._log.outages)


class Channel:
    """Once `halt` is set no call begins and none is tried again. A call that has been sent is left to land.

    `stopped_by` is why the episode cannot go on: its budget, or a failure that every call would meet.
    """

    def __init__(
        self,
        models: ModelClient,
        model: str,
        concurrency: int,
        queues: list[asyncio.Semaphore],
        budget: Budget,
        find_shared_cap: Callable[[], Awaitable[SharedCap | None]],
        outages: Outages,
    ) -> None:
        self.model, self.concurrency, self.halt = model, concurrency, Halt()
        self._models, self._queues, self._budget, self._outages = models, queues, budget, outages
        self._find_shared_cap = find_shared_cap
        self._shared_cap: SharedCap | None = None
        self._provider = model.partition(":")[0]
        self.stopped_by: Stop | None = None
        self.waits = Waits(self._provider)
        self.fatal_failure: ProviderFailure | None = None

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Leave to make one call, checked against every limit at the last moment. Raises Halted."""
        with contextlib.ExitStack() as held:
            self.waits.begin("busy")
            held.callback(self.waits.end)
            try:
                # An outage's error here would cancel the episode's other calls, which are paid for.
                await self._outages.outlast(self._reserve)
                held.callback(self._budget.free)
                if shared_cap := self._shared_cap:
                    await self._outages.outlast(partial(shared_cap.reserve, self.halt))
                    held.callback(shared_cap.free)
                # Places come second, so that a call which waits for its budget keeps nobody from one.
                if await self._take_places(held):
                    await self._outages.outlast(self._confirm)
                    self.halt.check()
            except OverBudget as over:
                self.stop(over.reason, over.message)
                raise Halted from None
            if self._outages.current:
                # No answer is bought while others wait to be recorded.
                async with self.halt.interrupting():
                    await self._outages.passed()
            yield

    async def _reserve(self) -> None:
        self.halt.check()
        self._shared_cap = self._shared_cap or await self._find_shared_cap()
        await self._budget.reserve(self.model, self.halt)

    async def _confirm(self) -> None:
        if self._shared_cap:
            await self._shared_cap.confirm()
        await self._budget.confirm()

    async def _take_places(self, held: contextlib.ExitStack) -> bool:
        """Returns whether it had to wait."""
        waited = False
        for queue in self._queues:
            waited |= queue.locked()
            async with self.halt.interrupting() if waited else contextlib.nullcontext():
                await queue.acquire()
                held.callback(queue.release)
        return waited

    async def complete(self, request: ModelRequest) -> Reply:
        """Within a `turn`. Raises ProviderFailure, or Halted instead of waiting to try again."""
        self.waits.begin("slow")
        with self._noting_failures():
            reply = await self._models.complete(self.model, request, self.pause)
        self.charge(request, reply)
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

    def charge(self, request: ModelRequest, reply: Reply) -> None:
        self._budget.charge(self.model, request, reply, self.price)
        if self._shared_cap and reply.usage.cost_nanodollars is not None:
            self._shared_cap.charge(reply.usage.cost_nanodollars)
        metrics.MODEL_SECONDS.labels(self._provider).observe(reply.usage.latency_ms / 1000)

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
        self.waits.begin(fault)
        async with self.halt.interrupting():
            await asyncio.sleep(seconds)
        self.waits.begin("slow")
