"""What a judge may ask of the outside world, for one step of a live episode. Every result is recorded."""

import asyncio
import time

from runstone.engine import metrics
from runstone.engine.domain import events
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import Reply
from runstone.engine.gateway.channel import Channel
from runstone.engine.halting import Halt
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.instruments import AskRubric
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.sandbox.python.pool import Sandbox, Session
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure, SandboxUnavailable


class Executor:
    """One episode's share of the worker's sandbox. Setting `halt` destroys whatever is running."""

    def __init__(self, sandbox: Sandbox, session: Session) -> None:
        self.slots, self.halt = sandbox.slots, Halt()
        self._sandbox, self._session, self._free = sandbox, session, asyncio.Semaphore(sandbox.slots)

    async def run(self, execution: Execution) -> Outcome:
        """Raises SandboxUnavailable where the fault is the worker's: the step then waits for another try."""
        async with self.halt.interrupting(), self._free:
            began = time.monotonic()
            try:
                outcome = await self._session.run(execution)
            except SandboxFailure as failure:
                if await self._sandbox.healthy():
                    raise
                raise SandboxUnavailable(str(failure)) from failure
        metrics.SANDBOX_SECONDS.observe(time.monotonic() - began)
        return outcome


class LiveInstruments:
    def __init__(
        self,
        recorder: Recorder[Journal],
        executor: Executor | None,
        judge: Channel | None,
        step: int,
        private: bool,
    ) -> None:
        self._recorder, self._executor, self._judge = recorder, executor, judge
        self._step, self._private = step, private

    async def run_program(self, execution: Execution) -> Outcome:
        journal = self._recorder.journal
        if version := journal.state.executed_at[self._step]:
            # Running it again would give a flaky program a second chance.
            if (recorded := await journal.content_at(version, Outcome)) is None:
                raise InvalidJudgment("The program's recorded output was erased.")
            return recorded
        assert self._executor
        outcome = await self._executor.run(execution)
        self._recorder.record(
            events.SandboxResult(self._step, self._private, outcome.status, outcome.duration_ms), outcome
        )
        return outcome

    async def run_checker(self, execution: Execution) -> Outcome:
        assert self._executor
        outcome = await self._executor.run(execution)
        # Private even for a public case, since a traceback quotes the checker's source.
        self._recorder.record(
            events.CheckerResult(self._step, True, outcome.status, outcome.duration_ms), outcome
        )
        return outcome

    async def ask_judge(self, ask: AskRubric) -> Reply:
        assert self._judge
        if self._judge.fatal_failure:
            raise self._judge.fatal_failure
        async with self._judge.turn():
            reply = await self._judge.complete(ask.request, private=self._private)
        system, user = ask.request.messages
        responded = events.JudgeResponded(self._step, self._private, ask.model, reply.usage)
        self._recorder.record(responded, Exchange(user.content, reply, system.content))
        return reply
