"""The life of a step: it starts, its draw is answered, the answer is read, and the step is judged.

Some lanes get answers while others judge them. Whatever is on record already is never done again.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from itertools import chain, filterfalse

from runstone.engine import metrics
from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.domain.episode.state import PENDING
from runstone.engine.domain.events.content import Exchange
from runstone.engine.gateway.channel import Channel, in_full
from runstone.engine.halting import Halted
from runstone.engine.judging.candidate import Candidate, InvalidJudgment
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.running.instruments import Executor, LiveInstruments
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.solving.solver import Solver, Unanswerable
from runstone.sandbox.python.profile import SandboxFailure

# Answers wait for a judging lane in a short queue, since a stopped episode still has to judge them all.
STEPS_AHEAD_OF_A_LANE = 4


class Runner:
    """`judge` is the channel to the judge's model, where the judge has one."""

    def __init__(
        self,
        assignment: Assignment,
        recorder: Recorder[Journal],
        solver: Solver,
        executor: Executor | None,
        judge: Channel | None,
    ) -> None:
        self._assignment, self._evaluator = assignment, assignment.evaluator
        self._recorder, self._journal = recorder, recorder.journal
        self._solver, self._executor, self._judge_channel = solver, executor, judge
        lanes = max(executor.slots if executor else 0, judge.concurrency if judge else 0)
        self._judging_lanes = min(lanes, assignment.layout.steps)
        self._answered: asyncio.Queue[tuple[int, int, Candidate]] = asyncio.Queue(
            lanes * STEPS_AHEAD_OF_A_LANE
        )
        # Cleared when the worker is stopping: answers that are on record then wait for the next one.
        self.judges = True

    async def run(self) -> None:
        """Returns when every step is settled, or nothing more may or can be done."""
        state = self._journal.state
        unanswered = [
            draw for draw, at in enumerate(state.answered_at) if not at and state.unsettled_steps(draw)
        ]
        # An own-machine run may have an attempt for each answer, so none reads those that are judged.
        unjudged = (at for draw, at in enumerate(state.answered_at) if at and state.unsettled_steps(draw))
        read = min(unjudged, default=state.version + 1) - 1
        async with asyncio.TaskGroup() as group:
            judging = [group.create_task(self._judge_each()) for _ in range(self._judging_lanes)]
            read = await self._take_recorded(after=read)
            async with self._solver.working(), asyncio.TaskGroup() as answering:
                under_way = self._solver.under_way
                draws = chain(sorted(under_way), filterfalse(under_way.__contains__, unanswered))
                for _ in range(min(self._solver.lanes, len(unanswered))):
                    answering.create_task(self._answer_each(draws))
            while await self._solver.more_on_record():
                read = await self._take_recorded(after=read)
            await self._answered.join()
            for lane in judging:
                lane.cancel()

    async def _answer_each(self, draws: Iterator[int]) -> None:
        with contextlib.suppress(Halted):
            for draw in draws:
                await self._answer(draw)

    async def _answer(self, draw: int) -> None:
        try:
            async with self._solver.turn(draw):
                steps = await self._start(draw)
                responded, exchange = await self._solver.answer(draw)
        except Unanswerable as failure:
            if failure.evidence:
                self._recorder.record(failure.evidence)
            await self._fail(draw, steps, failure.code, failure.message)
            return
        self._recorder.record(responded, exchange)
        await self._read(draw, steps, exchange)
        if self._solver.is_costly:
            await self._recorder.durable()

    async def _take_recorded(self, after: int) -> int:
        """Answers from an earlier attempt, or from a user's runner. Returns the last version read."""
        through = self._journal.state.version
        async for responded, exchange in self._journal.answers(after, through):
            if self.judges and (steps := await self._start(responded.draw)):
                if exchange:
                    await self._read(responded.draw, steps, exchange)
                else:
                    await self._fail(
                        responded.draw, steps, "content_erased", "The recorded answer was erased."
                    )
        return through

    async def _start(self, draw: int) -> list[int]:
        """The draw's unsettled steps."""
        state = self._journal.state
        steps = state.unsettled_steps(draw)
        for step in steps:
            if state.phases[step] == PENDING:
                case = self._assignment.case_of(draw, step)
                self._recorder.record(events.StepStarted(step, case.id, case.visibility == "private"))
                await self._recorder.keep_pace()
        return steps

    async def _read(self, draw: int, steps: Sequence[int], exchange: Exchange) -> None:
        try:
            candidate = await self._evaluator.read_aside(
                exchange.reply, self._assignment.cases_of(draw), exchange.reward
            )
        except InvalidJudgment as invalid:
            await self._fail(draw, steps, "invalid_judgment", str(invalid))
            return
        for step in steps:
            if self._judging_lanes:
                await self._answered.put((draw, step, candidate))
            else:
                await self._judge(draw, step, candidate)

    async def _judge_each(self) -> None:
        while True:
            answered = await self._answered.get()
            if self.judges:
                await self._judge(*answered)
            self._answered.task_done()

    async def _judge(self, draw: int, step: int, candidate: Candidate) -> None:
        case, began = self._assignment.case_of(draw, step), time.monotonic()
        private = case.visibility == "private"
        instruments = LiveInstruments(self._recorder, self._executor, self._judge_channel, step, private)
        try:
            verdict, outcome = await self._evaluator.judge(case, candidate, instruments)
        except InvalidJudgment as invalid:
            await self._fail(draw, [step], "invalid_judgment", str(invalid))
        except SandboxFailure as failure:
            await self._fail(draw, [step], "sandbox_failure", str(failure))
        except ProviderFailure as failure:
            await self._fail(draw, [step], f"judge_{failure.code}", in_full(failure))
        except Halted:
            pass
        else:
            status = outcome.status if outcome else None
            self._recorder.record(
                events.Judged(step, case.id, private, verdict.kind, verdict.points, status), verdict
            )
            await self._recorder.keep_pace()
        if self._judge_channel and self._judge_channel.stopped_by:
            # An answer that cannot be judged is not worth buying.
            self._solver.halt.set()
        metrics.STEP_SECONDS.observe(time.monotonic() - began)

    async def _fail(self, draw: int, steps: Sequence[int], code: str, message: str) -> None:
        for step in steps:
            case = self._assignment.case_of(draw, step)
            self._recorder.record(
                events.StepFailed(step, case.id, case.visibility == "private", code), message
            )
            await self._recorder.keep_pace()
