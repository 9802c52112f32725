"""One step under evaluator 1."""

import sys
from collections.abc import Sequence

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import Message, Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.aside import here_or_aside
from runstone.engine.judging.candidate import Candidate, InvalidJudgment
from runstone.engine.judging.instruments import AskRubric, Instruments
from runstone.engine.judging.judges import RegexJudge, RubricJudge
from runstone.engine.judging.v1 import evaluator
from runstone.engine.judging.v1.checker import AskChecker, checker_verdict
from runstone.engine.judging.v1.limits import MAX_STDOUT_BYTES
from runstone.engine.judging.v1.rubric import rubric_verdict
from runstone.sandbox.python.profile import Outcome

_JUDGE_TRIES = 3

execution_for = evaluator.execution_for


def can_judge(definition: Definition, cases: Sequence[Case]) -> bool:
    return not (
        getattr(definition.judge, "normalize", False)
        or (definition.needs_runtime and not definition.sandboxed)
        or definition.blueprint.max_io_bytes != MAX_STDOUT_BYTES
        or definition.few_shot
        or definition.blueprint.packages
        or any(case.choices or case.messages or case.tools for case in cases)
    )


def task_messages(definition: Definition, cases: Sequence[Case]) -> tuple[Message, ...]:
    return (Message("user", evaluator.task_prompt(definition, cases)),)


def read_reply(definition: Definition, reply: Reply, cases: Sequence[Case]) -> Candidate:
    return evaluator.read_answer(definition, reply.text, reply.usage.finish_reason)


async def judge_step(
    definition: Definition, case: Case, candidate: Candidate, instruments: Instruments
) -> tuple[Verdict, Outcome | None]:
    judge = definition.judge
    execution = evaluator.execution_for(definition, case, candidate)
    outcome = await instruments.run_program(execution) if execution else None
    has_pattern = isinstance(judge, RegexJudge) or getattr(judge, "extract", None)
    size = sys.maxsize if has_pattern else len(outcome.stdout if outcome else candidate.text)
    found = await here_or_aside(definition.slug, size, evaluator.assess, definition, case, candidate, outcome)
    if isinstance(found, AskChecker):
        found = checker_verdict(candidate, await instruments.run_checker(found.execution))
    elif isinstance(found, AskRubric):
        assert isinstance(judge, RubricJudge)
        found = await _rubric_verdict(judge, candidate, found, instruments)
    return found, outcome


async def _rubric_verdict(
    judge: RubricJudge, candidate: Candidate, ask: AskRubric, instruments: Instruments
) -> Verdict:
    for _ in range(_JUDGE_TRIES):
        try:
            return rubric_verdict(judge, candidate, (await instruments.ask_judge(ask)).text)
        except InvalidJudgment as invalid:
            problem = invalid
    raise InvalidJudgment(f"The judge gave no valid verdict in {_JUDGE_TRIES} tries. {problem}")
