"""One step, from a reply to a verdict: the I/O that the evaluator asks for."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from runstone.engine.domain.challenge import Case, Definition, RegexJudge, RubricJudge
from runstone.engine.domain.generation import Message, Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging import evaluator
from runstone.engine.judging.evaluator import AskChecker, AskRubric, Candidate, InvalidJudgment
from runstone.sandbox.python.profile import Execution, Outcome

JUDGE_TRIES = 3


class Instruments(Protocol):
    """What judging needs from outside. An episode's instruments also record each result."""

    async def run_program(self, execution: Execution) -> Outcome: ...
    async def run_checker(self, execution: Execution) -> Outcome: ...
    async def ask_judge(self, ask: AskRubric) -> Reply: ...


class Evaluator:
    """One challenge's judging under one evaluator version: what is asked, what is read, and the verdict."""

    def __init__(self, definition: Definition, version: str) -> None:
        self.definition, self.version = definition, version

    @property
    def judge_model(self) -> str | None:
        """The model that this judge calls, if it calls one."""
        judge = self.definition.judge
        return judge.model if isinstance(judge, RubricJudge) else None

    def messages(self, cases: Sequence[Case]) -> tuple[Message, ...]:
        """What the model is asked for one task, less the skill."""
        return (Message("user", evaluator.task_prompt(self.definition, cases)),)

    def read(self, reply: Reply, cases: Sequence[Case]) -> Candidate:
        """Once for a task, whose cases all share the result."""
        return evaluator.read_answer(self.definition, reply.text, reply.usage.finish_reason)

    async def judge(
        self, case: Case, candidate: Candidate, instruments: Instruments
    ) -> tuple[Verdict, Outcome | None]:
        """Raises InvalidJudgment, or whatever an instrument raises: then the step has no score."""
        return await judge_step(self.definition, case, candidate, instruments)


async def judge_step(
    definition: Definition, case: Case, candidate: Candidate, instruments: Instruments
) -> tuple[Verdict, Outcome | None]:
    """Raises InvalidJudgment, or whatever an instrument raises: then the step has no score."""
    execution = evaluator.execution_for(definition, case, candidate)
    outcome = await instruments.run_program(execution) if execution else None
    if isinstance(definition.judge, RegexJudge) or getattr(definition.judge, "extract", None):
        # An owner's pattern can search for seconds, which the event loop cannot spare.
        found = await asyncio.to_thread(evaluator.assess, definition, case, candidate, outcome)
    else:
        found = evaluator.assess(definition, case, candidate, outcome)
    if isinstance(found, AskChecker):
        found = evaluator.checker_verdict(candidate, await instruments.run_checker(found.execution))
    elif isinstance(found, AskRubric):
        assert isinstance(definition.judge, RubricJudge)
        found = await _rubric_verdict(definition.judge, candidate, found, instruments)
    return found, outcome


async def _rubric_verdict(
    judge: RubricJudge, candidate: Candidate, ask: AskRubric, instruments: Instruments
) -> Verdict:
    for _ in range(JUDGE_TRIES):
        try:
            return evaluator.rubric_verdict(judge, candidate, (await instruments.ask_judge(ask)).text)
        except InvalidJudgment as invalid:
            problem = invalid
    raise InvalidJudgment(f"The judge gave no valid verdict in {JUDGE_TRIES} tries. {problem}")
