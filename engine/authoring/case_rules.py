"""What a case must be under any judge. Each judge adds its own needs."""

import math
from collections.abc import Iterator

from runstone.engine.domain.case import CHOICE_LETTERS, Case
from runstone.engine.domain.challenge import Definition
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.faults import label_faults

MAX_MESSAGES = 1_000
MAX_TAGS = 50


def case_faults(definition: Definition, case: Case) -> Iterator[str]:
    yield from label_faults("id", case.id)
    yield from question_faults(definition, case)
    yield from definition.judge.case_faults(case)


def question_faults(definition: Definition, case: Case) -> Iterator[str]:
    judge = definition.judge
    asks = case.prompt or (case.input and not definition.sandboxed)
    if not (asks or case.messages or definition.instructions):
        yield "there is nothing to ask the model: give the case a prompt, or the challenge instructions"
    if case.check and not judge.reads_check:
        yield f'the {judge.type_name()} judge would ignore check; remove it, or set judge.type = "check"'
    if case.tolerance is not None and not judge.reads_tolerance:
        yield f'the {judge.type_name()} judge would ignore tolerance; remove it, or set judge.type = "math"'
    if case.tolerance is not None and not 0 <= case.tolerance < math.inf:
        yield "tolerance must be a number, 0 or more"
    if case.choices:
        yield from _choice_faults(case.choices)
    if case.messages:
        yield from _chat_faults(case, ends_with_a_question=bool(asks))
    if len(case.tags) > MAX_TAGS:
        yield f"tags has over {MAX_TAGS} names"
    for name, value in case.tags.items():
        yield from label_faults("a tag's name", name)
        yield from label_faults(f"the tag {quoted(name)}", value)


def _choice_faults(choices: tuple[str, ...]) -> Iterator[str]:
    if len(choices) > len(CHOICE_LETTERS):
        yield f"choices has {len(choices):,} options, over the limit of {len(CHOICE_LETTERS)}, one a letter"
    for letter, choice in zip(CHOICE_LETTERS, choices, strict=False):
        if not choice.strip():
            yield f"choice {letter} is empty"


def _chat_faults(case: Case, *, ends_with_a_question: bool) -> Iterator[str]:
    if len(case.messages) > MAX_MESSAGES:
        yield f"messages has over {MAX_MESSAGES:,} turns"
        return
    for number, message in enumerate(case.messages, 1):
        if message.role not in ("system", "user", "assistant"):
            yield f"message {number} has the role {message.role}; use system, user or assistant"
        elif not message.content.strip():
            yield f"message {number} is empty"
    if case.messages[-1].role != "user" and not ends_with_a_question:
        yield "messages must end with the user's turn, unless the case has a prompt to follow them"
