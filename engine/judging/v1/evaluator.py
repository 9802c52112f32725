"""The evaluator: what a model is asked, what is run, and what the verdict is.

It does no I/O. Where a verdict needs a sandbox or a judge model, `assess` returns the request and the
caller brings back the result. So the live runner, a replay and `challenge check` reach the same verdict.
"""

from collections.abc import Sequence

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import FinishReason
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, InvalidJudgment
from runstone.engine.judging.instruments import AskRubric
from runstone.engine.judging.judges import CheckerJudge, CheckJudge, RubricJudge
from runstone.engine.judging.v1.checker import AskChecker, ask_checker
from runstone.engine.judging.v1.comparison import ComparingJudge, difference
from runstone.engine.judging.v1.limits import MAX_SOURCE_BYTES, MAX_STDOUT_BYTES
from runstone.engine.judging.v1.programs import completed, find_program
from runstone.engine.judging.v1.rubric import ask_rubric
from runstone.engine.judging.v1.text import with_lf, without_surrogates
from runstone.engine.judging.v1.thinking import without_thinking
from runstone.engine.judging.v1.verdicts import accepted, last_line, rejected
from runstone.sandbox.python.profile import Execution, Outcome

_ONE_BLOCK = "Reply with a single Python code block. Use only the standard library."
_ASK_FOR_A_PROGRAM = (
    f"Write a complete Python program that reads from standard input and prints its answer. {_ONE_BLOCK}"
)
_ASK_FOR_A_MODULE = f"Write the Python code asked for above. Tests will load it and call it. {_ONE_BLOCK}"
_ASK_FOR_A_COMPLETION = (
    f"Complete the Python code above, and give the whole function with its signature. {_ONE_BLOCK}"
)


def task_prompt(definition: Definition, cases: Sequence[Case]) -> str:
    """The user message for one task. A model writing a program sees no input, expected output or check."""
    case = cases[0]
    if not definition.sandboxed:
        last = case.input
    elif _completes_prompt(definition):
        last = _ASK_FOR_A_COMPLETION
    else:
        last = _ASK_FOR_A_MODULE if isinstance(definition.judge, CheckJudge) else _ASK_FOR_A_PROGRAM
    return "\n\n".join(part for part in (definition.instructions, case.prompt, last) if part)


def read_answer(definition: Definition, text: str, finish_reason: FinishReason) -> Candidate:
    answer = without_thinking(with_lf(without_surrogates(text)))
    truncated = finish_reason == "length"
    if not definition.sandboxed:
        return Candidate(answer, truncated=truncated)
    program, rule = find_program(answer, may_be_a_body=_completes_prompt(definition))
    return Candidate(answer, program, rule, truncated)


def execution_for(definition: Definition, case: Case, candidate: Candidate) -> Execution | None:
    """None where there is nothing to run: no sandbox, no program, or a program over the size limit."""
    if not definition.sandboxed or candidate.program is None or len(candidate.program) > MAX_SOURCE_BYTES + 1:
        return None
    program = candidate.program
    source = (completed(case.prompt or "", program) if _completes_prompt(definition) else program).encode()
    if len(source) > MAX_SOURCE_BYTES:
        # The line end before a closing fence does not count against the program.
        source = source.removesuffix(b"\n")
    if len(source) > MAX_SOURCE_BYTES:
        return None
    check = (case.check or "").encode() if isinstance(definition.judge, CheckJudge) else None
    return Execution(
        source, (case.input or "").encode(), definition.blueprint.timeout_seconds, check, verifier="1"
    )


def assess(
    definition: Definition, case: Case, candidate: Candidate, outcome: Outcome | None
) -> Verdict | AskChecker | AskRubric:
    """`outcome` is that of `execution_for`'s execution, and None where it gave none."""
    judge = definition.judge
    if definition.sandboxed and outcome is None:
        return _not_run(definition, case, candidate)
    if isinstance(judge, RubricJudge):
        return ask_rubric(definition, judge, case, candidate, outcome)
    if outcome is not None and outcome.status != "completed":
        return _not_completed(definition, candidate, outcome)
    if isinstance(judge, CheckJudge | CheckerJudge):
        if outcome is None:
            raise InvalidJudgment("This judge needs a sandbox, and the challenge has none.")
        if isinstance(judge, CheckerJudge):
            return ask_checker(judge, case, outcome.stdout, definition.blueprint.timeout_seconds)
        if outcome.check_reached_end:
            return accepted()
        return rejected(candidate, "The program exited before the check reached its end.")
    if outcome is None:
        # Servers that split off a model's reasoning leave the blank lines that followed it.
        answer = candidate.text if (case.expected or "").startswith("\n") else candidate.text.lstrip("\n")
    else:
        # Each invalid byte becomes a lone surrogate, which no expected value can hold.
        answer = outcome.stdout.decode(errors="surrogateescape")
    assert isinstance(judge, ComparingJudge)
    reason = difference(judge, case, answer)
    return accepted() if reason is None else rejected(candidate, reason)


def _completes_prompt(definition: Definition) -> bool:
    return isinstance(definition.judge, CheckJudge) and definition.judge.completes_prompt


def _not_run(definition: Definition, case: Case, candidate: Candidate) -> Verdict:
    if candidate.program is None:
        return rejected(candidate, "The reply holds no Python program.", "no_program")
    if execution_for(definition, case, candidate) is not None:
        raise InvalidJudgment("The program has not been run, so there is no outcome to judge.")
    reason = f"The program is over the limit of {MAX_SOURCE_BYTES:,} bytes of source."
    return rejected(candidate, reason, "source_too_large")


def _not_completed(definition: Definition, candidate: Candidate, outcome: Outcome) -> Verdict:
    if outcome.status == "timeout":
        reason = f"The program was still running after {definition.blueprint.timeout_seconds} s."
        return rejected(candidate, reason, "timeout")
    if outcome.status == "output_limit":
        return rejected(candidate, f"The program wrote over {MAX_STDOUT_BYTES:,} bytes.", "output_limit")
    error = last_line(outcome.stderr)
    if isinstance(definition.judge, CheckJudge) and error.startswith("AssertionError"):
        return rejected(candidate, f"The check failed. {error}")
    reason = f"The program ended with exit code {outcome.exit_code}. {error}".rstrip()
    return rejected(candidate, reason, "runtime_error")
