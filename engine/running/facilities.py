"""A worker's models and sandbox, as one episode gets to use them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from runstone.engine import metrics
from runstone.engine.domain.generation import ModelRequest, Reply
from runstone.engine.errors import InvalidInput
from runstone.engine.providers.client import ModelClient
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.running.journal import Journal
from runstone.sandbox.python.pool import Sandbox, Session
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure, SandboxUnavailable

Turns = WeakValueDictionary[tuple[str, str], asyncio.Semaphore]


class EpisodeFacilities:
    def __init__(
        self, owner: str, models: ModelClient, turns: Turns, sandbox: Sandbox | None, session: Session | None
    ) -> None:
        self._owner, self._models, self._turns = owner, models, turns
        self._sandbox, self._session = sandbox, session
        self._slots = asyncio.Semaphore(sandbox.slots if sandbox else 1)
        self.executions: set[asyncio.Task[Outcome]] = set()

    def concurrency(self, model: str) -> int:
        try:
            return self._models.concurrency(model)
        except InvalidInput:
            return 1

    async def complete(self, model: str, request: ModelRequest) -> Reply:
        provider = model.partition(":")[0]
        # However many episodes a user has, they hold one provider's worth of places in its queue.
        if (turn := self._turns.get((self._owner, provider))) is None:
            turn = self._turns[self._owner, provider] = asyncio.Semaphore(self.concurrency(model))
        try:
            async with turn:
                reply = await self._models.complete(model, request)
        except InvalidInput as problem:
            raise ProviderFailure(
                "not_configured", f"On this worker: {problem.message}", fatal=True
            ) from None
        except ProviderFailure as failure:
            metrics.PROVIDER_ERRORS.labels(provider, failure.code).inc()
            raise
        metrics.MODEL_SECONDS.labels(provider).observe(reply.usage.latency_ms / 1000)
        return reply

    async def execute(self, execution: Execution) -> Outcome:
        """Raises SandboxUnavailable where the fault is the worker's: the step then waits for another try."""
        assert self._sandbox
        assert self._session
        async with self._slots:
            began = time.monotonic()
            task = asyncio.create_task(self._session.run(execution))
            self.executions.add(task)
            task.add_done_callback(self.executions.discard)
            try:
                outcome = await asyncio.shield(task)
            except SandboxFailure as failure:
                if await self._sandbox.healthy():
                    raise
                raise SandboxUnavailable(str(failure)) from failure
            metrics.SANDBOX_SECONDS.observe(time.monotonic() - began)
            return outcome


@contextlib.asynccontextmanager
async def lend(
    journal: Journal, models: ModelClient, turns: Turns, sandbox: Sandbox | None
) -> AsyncIterator[EpisodeFacilities]:
    async with sandbox.session(journal.id) if sandbox else contextlib.nullcontext() as session:
        facilities = EpisodeFacilities(journal.state.spec.owner, models, turns, sandbox, session)
        if session:
            session.prewarm(journal.state.layout.steps - journal.state.settled)
        try:
            yield facilities
            if journal.state.status == "cancelled" and not journal.state.forced:
                await asyncio.gather(*facilities.executions, return_exceptions=True)
        finally:
            for execution in facilities.executions:
                execution.cancel()
            await asyncio.gather(*facilities.executions, return_exceptions=True)
