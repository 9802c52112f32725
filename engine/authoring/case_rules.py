"""What each judge needs of a case."""

import ast
import re
import warnings
from collections.abc import Iterator

from runstone.engine.domain.challenge import (
    Case,
    CheckJudge,
    ContainsJudge,
    Definition,
    NumericJudge,
    RegexJudge,
    judge_type,
)
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.comparison import ComparingJudge
from runstone.engine.judging.numbers import numbers_in, prose_number
from runstone.engine.judging.patterns import pattern_fault
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

MAX_LABEL_CHARACTERS = 200
MAX_ALSO_ACCEPTED = 1_000

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def case_faults(definition: Definition, case: Case) -> Iterator[str]:
    judge = definition.judge
    yield from label_faults("id", case.id)
    if not (case.prompt or definition.instructions or (case.input and not definition.sandboxed)):
        yield "there is nothing to ask the model: give the case a prompt, or the challenge instructions"
    if isinstance(judge, CheckJudge):
        yield from python_faults("check", case.check or "")
        if judge.completes_prompt and not case.prompt:
            yield "prompt is missing, and judge.completes_prompt needs the code to complete"
    elif case.check:
        yield f'the {judge_type(judge)} judge would ignore check; remove it, or set judge.type = "check"'
    if not isinstance(judge, ComparingJudge):
        return
    if case.expected is None:
        yield f"expected is missing, and the {judge_type(judge)} judge needs it"
    elif len(case.also_accepted) > MAX_ALSO_ACCEPTED:
        yield f"also_accepted has over {MAX_ALSO_ACCEPTED:,} values"
    else:
        for index, value in enumerate((case.expected, *case.also_accepted)):
            if fault := _expected_fault(judge, value):
                yield f"{'also_accepted' if index else 'expected'} {fault}"


def label_faults(name: str, label: str) -> Iterator[str]:
    if not label.strip():
        yield f"{name} is missing"
    elif len(label) > MAX_LABEL_CHARACTERS:
        yield f"{name} is over the limit of {MAX_LABEL_CHARACTERS} characters"
    elif _CONTROL.search(label):
        yield f"{name} {quoted(label)} holds a control character"


def python_faults(name: str, source: str) -> Iterator[str]:
    if not source.strip():
        yield f"{name} is missing"
    # A syntax tree takes a hundred times the memory of its source, so a very long one is taken on trust.
    elif len(source) <= MAX_SOURCE_BYTES:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(source)
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            cause = str(error).replace("<unknown>, ", "") or "it is nested too deeply"
            yield f"{name} is not valid Python: {cause}"


def _expected_fault(judge: ComparingJudge, value: str) -> str | None:
    if isinstance(judge, ContainsJudge | RegexJudge) and not value.strip():
        return "is blank, so any answer would pass"
    if isinstance(judge, RegexJudge):
        return pattern_fault(value)
    if isinstance(judge, NumericJudge):
        numbers = numbers_in(value)
        if len(numbers) != 1 or prose_number(numbers[0]) is None:
            advice = "; write decimals with a point" if re.search(r"\d,\d", value) else ""
            return f"{quoted(value)} is not one number{advice}"
    return None
