"""One attempt at an episode: answers flow into judging lanes until every step is settled, or it must stop."""

import asyncio
from collections.abc import Sequence

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.judging.evaluator import Candidate
from runstone.engine.running.answers import Answers
from runstone.engine.running.steps import Steps

STEPS_AHEAD = 512
# Calls in flight when a provider fails for good are paid for, so they get a moment to land.
HALT_GRACE_SECONDS = 3


class Runner:
    def __init__(self, steps: Steps, sandbox_slots: int) -> None:
        self._steps, self._journal, self._attempt = steps, steps.journal, steps.recorder.attempt
        self._answers = Answers(steps, self._deliver)
        self._ready: asyncio.Queue[tuple[int, int, Candidate]] = asyncio.Queue(STEPS_AHEAD)
        self._drain_seconds: float | None = None
        judge_model = steps.script.evaluator.judge_model
        judge_calls = steps.facilities.concurrency(judge_model) if judge_model else 0
        self._lanes = min(max(sandbox_slots, judge_calls), steps.script.layout.steps)

    def drain(self, seconds: float) -> None:
        """Starts nothing more, gives work in flight that long, and then hands the episode back."""
        self._drain_seconds, self._answers.stopping = seconds, True
        self._journal.changed.fire()

    async def run(self) -> None:
        """Ends the episode or releases it, unless someone else ended this attempt first."""
        changed, recorder = self._journal.changed, self._steps.recorder
        work = asyncio.create_task(self._work())
        work.add_done_callback(lambda _: changed.fire())

        def is_over() -> bool:
            state = self._journal.state
            superseded = state.attempt != self._attempt or not state.attempt_is_live
            return work.done() or superseded or recorder.failure is not None

        try:
            await changed.until(lambda: is_over() or self._answers.stopping or bool(self._steps.halted_by))
            await changed.until(
                is_over, HALT_GRACE_SECONDS if self._drain_seconds is None else self._drain_seconds
            )
        finally:
            work.cancel()
            await asyncio.wait([work])
            recorder.flush()
        if not work.cancelled() and (error := work.exception()):
            raise _first_of(error)
        await recorder.durable()
        await self._journal.decide(self._ending)

    def _ending(self, state: EpisodeState) -> events.Event:
        if halted_by := self._steps.halted_by:
            return decider.give_up(state, self._attempt, "provider_failure", halted_by.message)
        if self._answers.stopping and state.settled < state.layout.steps:
            return decider.release(state, self._attempt)
        return decider.finish(state, self._attempt)

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as group:
            lanes = [group.create_task(self._judge_each()) for _ in range(self._lanes)]
            await self._answers.deliver_all()
            await self._ready.join()
            for lane in lanes:
                lane.cancel()

    async def _deliver(self, call: int, steps: Sequence[int], candidate: Candidate) -> None:
        for step in steps:
            if self._lanes:
                await self._ready.put((call, step, candidate))
            else:
                await self._steps.settle(call, step, candidate)

    async def _judge_each(self) -> None:
        while True:
            ready = await self._ready.get()
            if not self._answers.stopping:
                await self._steps.settle(*ready)
            self._ready.task_done()


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
