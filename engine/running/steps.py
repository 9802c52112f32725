"""Takes answered steps to their verdicts, and records everything on the way."""

import time
from typing import Protocol

from runstone.engine import metrics
from runstone.engine.domain import events
from runstone.engine.domain.challenge import Case
from runstone.engine.domain.episode.state import PENDING
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import ModelRequest, Reply
from runstone.engine.judging.evaluator import AskRubric, Candidate, InvalidJudgment
from runstone.engine.log.store import EventLog
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.script import Script
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure


class Facilities(Protocol):
    """What a worker lends to one episode."""

    async def complete(self, model: str, request: ModelRequest) -> Reply: ...
    async def execute(self, execution: Execution) -> Outcome: ...
    def concurrency(self, model: str) -> int: ...


class Steps:
    """`halted_by` is a provider's failure that every further call would meet too."""

    def __init__(
        self, log: EventLog, journal: Journal, script: Script, recorder: Recorder, facilities: Facilities
    ) -> None:
        self.log, self.journal, self.script = log, journal, script
        self.recorder, self.facilities = recorder, facilities
        self.halted_by: ProviderFailure | None = None

    async def start(self, call: int) -> list[int]:
        """The call's unsettled steps."""
        steps = self.journal.state.unsettled_steps(call)
        for step in steps:
            if self.journal.state.phases[step] == PENDING:
                case = self.script.case_of(call, step)
                self.recorder.record(events.StepStarted(step, case.id, case.visibility == "private"))
                await self.recorder.keep_pace()
        return steps

    async def settle(self, call: int, step: int, candidate: Candidate) -> None:
        case = self.script.case_of(call, step)
        instruments, began = _Instruments(self, step, case), time.monotonic()
        try:
            verdict, outcome = await self.script.evaluator.judge(case, candidate, instruments)
        except InvalidJudgment as invalid:
            self.fail(call, step, "invalid_judgment", str(invalid))
        except SandboxFailure as failure:
            self.fail(call, step, "sandbox_failure", str(failure))
        except ProviderFailure as failure:
            self.fail(call, step, f"judge_{failure.code}", self.explain(failure))
        else:
            status = outcome.status if outcome else None
            judged = events.Judged(step, case.id, instruments.private, verdict.kind, verdict.points, status)
            # A sealed event shows whether it has content, which must not give the verdict away.
            has_content = instruments.private or verdict.reason or verdict.breakdown
            self.recorder.record(judged, verdict if has_content else None)
        metrics.STEP_SECONDS.observe(time.monotonic() - began)
        await self.recorder.keep_pace()

    def fail(self, call: int, step: int, code: str, message: str) -> None:
        case = self.script.case_of(call, step)
        self.recorder.record(events.StepFailed(step, case.id, case.visibility == "private", code), message)

    def explain(self, failure: ProviderFailure) -> str:
        if failure.fatal and not self.halted_by:
            # Other steps fail with this too, so it must not carry words that quote this one.
            self.halted_by = ProviderFailure(failure.code, failure.message, fatal=True)
            self.journal.changed.fire()
        said = failure.detail and failure.detail not in failure.message
        return f"{failure.message} It said: {failure.detail}" if said else failure.message


class _Instruments:
    def __init__(self, steps: Steps, step: int, case: Case) -> None:
        self._steps, self._step = steps, step
        self.private = case.visibility == "private"

    async def run_program(self, execution: Execution) -> Outcome:
        journal = self._steps.journal
        if version := journal.state.executed_at[self._step]:
            # Running it again would give a flaky program a second chance.
            recorded = await self._steps.log.read_content(journal.id, version, Outcome)
            if recorded is None:
                raise InvalidJudgment("The program's recorded output was erased.")
            return recorded
        outcome = await self._steps.facilities.execute(execution)
        result = events.SandboxResult(self._step, self.private, outcome.status, outcome.duration_ms)
        self._steps.recorder.record(result, outcome)
        return outcome

    async def run_checker(self, execution: Execution) -> Outcome:
        outcome = await self._steps.facilities.execute(execution)
        # Private even for a public case, since a traceback quotes the checker's source.
        self._steps.recorder.record(
            events.CheckerResult(self._step, True, outcome.status, outcome.duration_ms), outcome
        )
        return outcome

    async def ask_judge(self, ask: AskRubric) -> Reply:
        if self._steps.halted_by:
            raise self._steps.halted_by
        reply = await self._steps.facilities.complete(ask.model, ask.request)
        system, user = ask.request.messages
        responded = events.JudgeResponded(self._step, self.private, ask.model, reply.usage)
        self._steps.recorder.record(responded, Exchange(user.content, reply, system.content))
        return reply
