"""What a model is asked for one task.

Runs can be regraded only where their prompts are unchanged, so a change of wording here strands them.
"""

import re
from collections.abc import Sequence

from runstone.engine.domain.case import Blueprint, Case, lettered
from runstone.engine.domain.challenge import Definition
from runstone.engine.domain.generation import Message
from runstone.engine.judging.judges.base import ProgramForm

_ONE_BLOCK = "Reply with a single Python code block."
_NAME = re.compile(r"[\w.-]*")
_ASK_FOR: dict[ProgramForm, str] = {
    "script": "Write a complete Python program that reads from standard input and prints its answer.",
    "module": "Write the Python code asked for above. Tests will load it and call it.",
    "completion": "Complete the Python code above, and give the whole function with its signature.",
}


def task_messages(definition: Definition, cases: Sequence[Case]) -> tuple[Message, ...]:
    """In a chat the instructions open the user's first turn, and the question closes the last.

    Worked examples come after the case's system turns, and before its others.
    """
    chat = _turns(definition, cases[0])
    if definition.few_shot:
        start = next(index for index, message in enumerate(chat) if message.role != "system")
        chat[start:start] = (
            turn
            for example in definition.few_shot.examples_for(cases[0])
            for turn in (*_turns(definition, example), Message("assistant", example.reply or ""))
            if turn.role != "system"
        )
    first = next(index for index, message in enumerate(chat) if message.role == "user")
    chat[first] = Message("user", _paragraphs(definition.instructions, chat[first].content))
    return tuple(chat)


def _turns(definition: Definition, case: Case) -> list[Message]:
    chat = list(case.messages)
    begun = chat.pop().content if chat and chat[-1].role == "user" else None
    return [*chat, Message("user", _paragraphs(begun, _question(definition, case)))]


def _question(definition: Definition, case: Case) -> str:
    """A model writing a program sees no input, expected output or check."""
    judge, choices = definition.judge, lettered(case.choices)
    if definition.sandboxed:
        request = f"{_ASK_FOR[judge.program_form]} {_ONE_BLOCK} {_libraries(definition.blueprint)}"
        return _paragraphs(case.prompt, choices, request)
    return _paragraphs(case.prompt, case.input, choices, judge.answer_request(case))


def _libraries(blueprint: Blueprint) -> str:
    """With no versions, so that runs can be regraded after a package has been moved on."""
    names = dict.fromkeys(name for each in blueprint.packages for name in _NAME.findall(each)[:1])
    if blueprint.wheels:
        # A requirement's marker may have left it out.
        installed = {wheel.name for wheel in blueprint.wheels}
        names = dict.fromkeys(name for name in names if name in installed)
    if not names:
        return "Use only the standard library."
    return f"You may use the standard library and these packages: {', '.join(names)}."


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))
