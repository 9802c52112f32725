"""One worker's attempt at an episode: it starts the runner, stops it when it must, and says how it ended."""

from functools import partial

from runstone.engine.background import in_background
from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.gateway.channel import Channel
from runstone.engine.gateway.gateway import Gateway
from runstone.engine.node import Node
from runstone.engine.running.base_attempt import BaseAttempt
from runstone.engine.running.deadline import Deadline
from runstone.engine.running.instruments import Executor
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.runner import Runner
from runstone.engine.solving.copy import Copy
from runstone.engine.solving.one_reply import OneReply
from runstone.engine.solving.own_machine import OwnMachine
from runstone.engine.solving.regrade import RegradeCopy
from runstone.engine.solving.solver import Solver
from runstone.engine.solving.trial_copy import TrialCopy
from runstone.engine.solving.trials import Trials


class Attempt(BaseAttempt[Journal]):
    def __init__(
        self,
        node: Node,
        assignment: Assignment,
        recorder: Recorder[Journal],
        gateway: Gateway,
        executor: Executor | None,
    ) -> None:
        self._executor = executor
        spec, judge_model = assignment.spec, assignment.evaluator.judge_model
        self._budget = gateway.budget(recorder.journal.state)
        channel_to = partial(
            gateway.channel, recorder.journal.id, spec, budget=self._budget, record=recorder.record
        )
        self._model = channel_to(spec.model)
        self._judge = channel_to(judge_model) if judge_model else None
        self._solver = _solver_for(node, assignment, recorder, self._model)
        self._runner = Runner(assignment, recorder, self._solver, executor, self._judge)
        super().__init__(recorder, recorder.journal.id, self._solver.halt)

    def holdup(self) -> Holdup | None:
        return self._model.waits.holdup() or (self._judge.waits.holdup() if self._judge else None)

    def drain(self, seconds: float) -> None:
        self._runner.judges = False
        super().drain(seconds)

    async def run(self) -> None:
        deadline = Deadline(self._journal, self._recorder.attempt, self._pace)
        async with in_background(deadline=deadline.keep):
            await self._supervise(self._runner.run())
        if self._drain_seconds is not None:
            await deadline.record()
        await self._budget.flush()
        await self._journal.decide(self._ending)

    def _pace(self) -> float:
        return self._model.occupancy.pace * self._solver.pace()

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


def _solver_for(node: Node, assignment: Assignment, recorder: Recorder[Journal], model: Channel) -> Solver:
    spec = assignment.spec
    if spec.rejudges:
        copy = (
            RegradeCopy(node, assignment, spec.rejudges)
            if spec.regrade
            else Copy(node.log, node.journals, spec.rejudges)
        )
        return TrialCopy(node, assignment, recorder, model, copy) if spec.runs_trials else copy
    if spec.runs_trials:
        return Trials(node, assignment, recorder, model)
    return (
        OwnMachine(recorder.journal) if recorder.journal.state.takes_answers else OneReply(assignment, model)
    )
