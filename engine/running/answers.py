"""Where an episode's answers come from: its record, a model, a user's runner, or the episode it rejudges."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import ModelRequest, Reply
from runstone.engine.judging.evaluator import Candidate
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.running.steps import Steps

ANSWERS_PER_READ = 100

Deliver = Callable[[int, Sequence[int], Candidate], Awaitable[None]]


class Answers:
    """Hands each answer, with its unsettled steps, to `deliver`."""

    def __init__(self, steps: Steps, deliver: Deliver) -> None:
        self._steps, self._deliver = steps, deliver
        self._journal, self._script, self._recorder = steps.journal, steps.script, steps.recorder
        self.stopping = False

    async def deliver_all(self) -> None:
        state, spec = self._journal.state, self._script.spec
        if decider.takes_answers(state):
            return await self._follow_runner()
        unanswered = [
            call for call, at in enumerate(state.answered_at) if not at and state.unsettled_steps(call)
        ]
        if len(unanswered) < state.layout.calls:
            await self._deliver_recorded(0, state.version)
        if spec.rejudges:
            return await self._copy(spec.rejudges, set(unanswered))
        calls = iter(unanswered)
        async with asyncio.TaskGroup() as lanes:
            for _ in range(min(len(unanswered), self._steps.facilities.concurrency(spec.model))):
                lanes.create_task(self._ask_each(calls))
        return None

    async def _ask_each(self, calls: Iterator[int]) -> None:
        spec = self._script.spec
        while not (self.stopping or self._steps.halted_by) and (call := next(calls, None)) is not None:
            steps, messages = await self._steps.start(call), self._script.messages(call)
            private, began = self._script.is_private(call), time.monotonic()
            try:
                reply = await self._steps.facilities.complete(
                    spec.model, ModelRequest(messages, spec.settings)
                )
            except ProviderFailure as failure:
                latency_ms = round((time.monotonic() - began) * 1000)
                self._recorder.record(events.ModelFailed(call, private, failure.code, latency_ms))
                await self._fail(call, steps, failure.code, self._steps.explain(failure))
                continue
            candidate = self._read(call, reply)
            exchange = Exchange(messages[-1].content, reply, extraction_rule=candidate.rule)
            self._recorder.record(events.ModelResponded(call, private, reply.usage), exchange)
            await self._deliver(call, steps, candidate)
            # A crash then loses at most one paid answer for each lane.
            await self._recorder.durable()

    async def _follow_runner(self) -> None:
        read = 0

        def has_news() -> bool:
            return self._journal.state.version > read or self.stopping

        while await self._journal.changed.until(has_news) and not self.stopping:
            state = self._journal.state
            version, all_answered = state.version, not state.unanswered
            await self._deliver_recorded(read, version)
            if all_answered:
                return
            read = version

    async def _deliver_recorded(self, after: int, through: int) -> None:
        async for version, responded, exchange in self._recorded(self._journal.id, after):
            if version > through:
                break
            if steps := await self._steps.start(responded.call):
                await self._deliver_or_fail(responded.call, steps, exchange)

    async def _copy(self, original: str, calls: set[int]) -> None:
        async for _, responded, exchange in self._recorded(original, 0):
            if responded.call in calls:
                calls.remove(responded.call)
                steps = await self._steps.start(responded.call)
                if exchange:
                    self._recorder.record(replace(responded, claim=None, copied=True), exchange)
                await self._deliver_or_fail(responded.call, steps, exchange)
        for call in () if self.stopping else sorted(calls):
            await self._fail(
                call, await self._steps.start(call), "no_answer", f"{original} has no answer here."
            )

    async def _recorded(
        self, stream: str, after: int
    ) -> AsyncIterator[tuple[int, events.ModelResponded, Exchange | None]]:
        types = wire.wire_types(events.ModelResponded)
        while not self.stopping:
            page = await self._steps.log.read_stream(
                stream, after=after, limit=ANSWERS_PER_READ, types=types, content=True
            )
            for row in page:
                if isinstance(responded := row.decoded().event, events.ModelResponded):
                    yield row.version, responded, row.content_as(Exchange)
            if len(page) < ANSWERS_PER_READ:
                return
            after = page[-1].version

    async def _deliver_or_fail(self, call: int, steps: Sequence[int], exchange: Exchange | None) -> None:
        if exchange:
            await self._deliver(call, steps, self._read(call, exchange.reply))
        else:
            await self._fail(call, steps, "content_erased", "The recorded answer was erased.")

    async def _fail(self, call: int, steps: Sequence[int], code: str, message: str) -> None:
        for step in steps:
            self._steps.fail(call, step, code, message)
            await self._recorder.keep_pace()

    def _read(self, call: int, reply: Reply) -> Candidate:
        return self._script.evaluator.read(reply, self._script.cases_of(call))
