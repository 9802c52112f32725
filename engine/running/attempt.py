"""One worker's attempt at an episode: it starts the runner, stops it when it must, and says how it ended."""

import asyncio

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.gateway.channel import Gateway
from runstone.engine.node import Node
from runstone.engine.running.instruments import Executor
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.runner import Runner
from runstone.engine.solving.copy import Copy
from runstone.engine.solving.one_reply import OneReply
from runstone.engine.solving.own_machine import OwnMachine
from runstone.engine.solving.regrade import RegradeCopy
from runstone.engine.solving.solver import Solver


class Attempt:
    def __init__(
        self,
        node: Node,
        assignment: Assignment,
        recorder: Recorder,
        gateway: Gateway,
        executor: Executor | None,
    ) -> None:
        self._recorder, self._journal, self._executor = recorder, recorder.journal, executor
        spec, judge_model = assignment.spec, assignment.evaluator.judge_model
        self.episode_id = self._journal.id
        self._budget = gateway.budget(self._journal.state)
        self._model = gateway.channel(spec.payer, spec.model, self._budget)
        self._judge = gateway.channel(spec.payer, judge_model, self._budget) if judge_model else None
        self._solver: Solver
        if spec.rejudges and spec.regrade:
            self._solver = RegradeCopy(node, assignment, spec.rejudges)
        elif spec.rejudges:
            self._solver = Copy(node.log, node.journals, spec.rejudges)
        elif self._journal.state.takes_answers:
            self._solver = OwnMachine(self._journal)
        else:
            self._solver = OneReply(assignment, self._model)
        self._runner = Runner(assignment, recorder, self._solver, executor, self._judge)
        self._drain_seconds: float | None = None

    def holdup(self) -> Holdup | None:
        return self._model.waits.holdup() or (self._judge.waits.holdup() if self._judge else None)

    def drain(self, seconds: float) -> None:
        """Starts nothing more, gives work in flight that long, and then hands the episode back."""
        self._drain_seconds, self._runner.judges = seconds, False
        self._solver.halt.set()
        self._journal.changed.fire()

    async def run(self) -> None:
        """Raises Superseded if another attempt took over."""
        changed, recorder = self._journal.changed, self._recorder
        self._obey_ending()
        work = asyncio.create_task(self._runner.run())
        work.add_done_callback(lambda _: changed.fire())

        def is_over() -> bool:
            self._obey_ending()
            state = self._journal.state
            superseded = state.attempt != recorder.attempt or not state.attempt_is_live
            return work.done() or superseded or recorder.failure is not None

        try:
            await changed.until(lambda: is_over() or self._drain_seconds is not None)
            await changed.until(is_over, self._drain_seconds)
        finally:
            work.cancel()
            await asyncio.wait([work])
            recorder.flush()
        if not work.cancelled() and (error := work.exception()):
            raise _first_of(error)
        await recorder.durable()
        await self._budget.account.flush()
        await self._journal.decide(self._ending)

    def _obey_ending(self) -> None:
        """A stopped episode begins no draw, but lands and judges those that it has. Force stops that too."""
        state = self._journal.state
        if not state.is_open:
            self._solver.halt.set()
        if state.forced and self._executor:
            self._executor.halt.set()
        if state.forced and self._judge:
            self._judge.halt.set()

    def _ending(self, state: EpisodeState) -> events.Event:
        attempt, stop = (
            self._recorder.attempt,
            self._model.stopped_by or (self._judge and self._judge.stopped_by),
        )
        if stop and (stop.reason == "provider_failure" or state.settled < state.layout.steps):
            return decider.give_up(state, attempt, *stop)
        if self._drain_seconds is not None and state.settled < state.layout.steps:
            return decider.release(state, attempt)
        return self._solver.ending(state, decider.finish(state, attempt))


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
