"""Today's rules for one step: read the reply, run its program if it has one, and ask the judge."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, rejected, shortened
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import Evidence
from runstone.engine.judging.prompts import task_messages as task_messages
from runstone.engine.judging.reading.programs import completed, find_program
from runstone.engine.judging.reading.thinking import without_thinking
from runstone.engine.judging.text import with_lf, without_surrogates
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES, Execution, Outcome

EXTRACTED_CHARACTERS = 2_000


def can_judge(definition: Definition, cases: Sequence[Case]) -> bool:
    return True


def read_reply(definition: Definition, reply: Reply, cases: Sequence[Case]) -> Candidate:
    text = without_thinking(with_lf(without_surrogates(reply.text)))
    truncated = reply.usage.finish_reason == "length"
    program = None
    if definition.sandboxed:
        form = definition.judge.program_form
        checks = None if form == "script" else [case.check or "" for case in cases]
        prompt, completes = with_lf(cases[0].prompt or ""), form == "completion"
        program = find_program(
            text, truncated=truncated, checks=checks, prompt=prompt, completes_prompt=completes
        )
    source, rule = program or (None, None)
    return Candidate(text, source, rule, truncated, reply.tool_calls)


def execution_for(definition: Definition, case: Case, candidate: Candidate) -> Execution | None:
    """None where there is nothing to run: no program, or one over the size limit."""
    program, judge = candidate.program, definition.judge
    if program is None or len(program) > MAX_SOURCE_BYTES + 1:
        return None
    source = (
        completed(case.prompt or "", program) if judge.program_form == "completion" else program
    ).encode()
    if len(source) > MAX_SOURCE_BYTES:
        # The line end before a closing fence does not count against the program.
        source = source.removesuffix(b"\n")
    return judge.execution(source, case, definition.blueprint) if len(source) <= MAX_SOURCE_BYTES else None


async def judge_step(
    definition: Definition, case: Case, candidate: Candidate, instruments: Instruments
) -> tuple[Verdict, Outcome | None]:
    execution = execution_for(definition, case, candidate)
    outcome = await instruments.run_program(execution) if execution else None
    evidence = Evidence(
        definition.slug, definition.instructions, definition.blueprint, case, candidate, outcome
    )
    verdict = _without_a_judge(definition, evidence) or await definition.judge.verdict(evidence, instruments)
    extracted = candidate.program if verdict.extracted is None else verdict.extracted
    if extracted is not None:
        extracted = without_surrogates(shortened(extracted, EXTRACTED_CHARACTERS))
    reason, rule = without_surrogates(verdict.reason), candidate.rule or verdict.rule
    return replace(verdict, reason=reason, extracted=extracted, rule=rule), outcome


def _without_a_judge(definition: Definition, evidence: Evidence) -> Verdict | None:
    """The verdict on a step that leaves the judge nothing to decide."""
    candidate, outcome = evidence.candidate, evidence.outcome
    if candidate.tool_calls and not candidate.text.strip() and not definition.judge.reads_tool_calls:
        calls = "\n".join(f"{call.name}({call.arguments})" for call in candidate.tool_calls)
        verdict = rejected(candidate, "The reply calls a tool, and gives no answer.", "no_answer")
        return replace(verdict, extracted=calls, rule="tool_call")
    if outcome is not None:
        return None if outcome.status == "completed" else definition.judge.unfinished(evidence, outcome)
    if not definition.sandboxed:
        return None
    if candidate.program is None:
        return rejected(candidate, "The reply holds no Python program.", "no_program")
    reason = f"The program is over the limit of {MAX_SOURCE_BYTES:,} bytes of source."
    return rejected(candidate, reason, "source_too_large")
