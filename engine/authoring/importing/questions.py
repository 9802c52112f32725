"""Questions that are more than one text: chat messages, and a list of choices."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from runstone.engine.authoring.rows import as_text, unpacked
from runstone.engine.domain.challenge import ExactJudge
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

CHOICE_INSTRUCTIONS = "End your reply with the line `Answer: X`, where X is the letter of the right choice."
# The letter that is announced, boxed or opens the reply, in any markup. "A or B" is no answer.
CHOICE_JUDGE = ExactJudge(
    extract=(
        r"(?:(?:answer|correct (?:option|choice))(?: is\b|[*_ ]*+[:\n]|(?= [a-z]\W*+$))|\\boxed"
        r"|\A(?=\W*+[a-z](?:[.):]|\W*+\Z)))(?:\\boxed|\\text\w*+|\\math\w*+|option|choice|[\W_])*+"
        r"((?-i:[A-Z])(?![^\W_])|[a-z](?=\)|[^\w\n]*+$))(?!(?:, ?|/| or | and )(?-i:[A-H])\b)"
    ),
    case_sensitive=False,
)


class NotText(Exception):
    """A message holds an image, a sound or a file."""


def messages_in(value: Any) -> list[tuple[str, str]] | None:
    """Each message's role and text. None where the value is not a list of chat messages."""
    messages = unpacked(value)
    if not (isinstance(messages, list) and messages):
        return None
    if not all(isinstance(message, dict) and "content" in message for message in messages):
        return None
    return [(_role(message), _content(message["content"])) for message in messages]


def as_one_prompt(messages: Sequence[tuple[str, str]]) -> str:
    if all(role in ("system", "user") for role, _ in messages):
        return "\n\n".join(text for _, text in messages)
    return "\n\n".join(text if role == "system" else f"{role.title()}: {text}" for role, text in messages)


def choices_in(value: Any) -> list[str]:
    """A list, or in a table's cell a text with commas or else spaces between the choices."""
    choices = unpacked(value)
    if isinstance(choices, str):
        choices = [choice.strip() for choice in choices.split("," if "," in choices else None)]
    if not isinstance(choices, list) or not 2 <= len(choices) <= len(ascii_uppercase):
        raise InvalidInput(f"choices must be a list of 2 to {len(ascii_uppercase)} texts")
    return [as_text(choice, "choices") for choice in choices]


def with_choices(question: str | None, choices: Sequence[str]) -> str:
    lettered = "\n".join(f"{letter}) {text}" for letter, text in zip(ascii_uppercase, choices, strict=False))
    return f"{question}\n\n{lettered}" if question else lettered


def first_number(questions: Sequence[tuple[Sequence[str], str]]) -> int | None:
    """Whether targets count choices from 0 or from 1, where all are such numbers and they show which."""
    targets = [(target.strip(), len(choices)) for choices, target in questions]
    if not all(target.isdecimal() and len(target) < 3 and int(target) <= last for target, last in targets):
        return None
    has_zero = any(int(target) == 0 for target, _ in targets)
    has_last = any(int(target) == last for target, last in targets)
    if has_zero == has_last or all(target.strip() in choices for choices, target in questions):
        return None
    return 0 if has_zero else 1


def letter_of(target: str, choices: Sequence[str], counted_from: int | None) -> str:
    target, letters = target.strip(), ascii_uppercase[: len(choices)]
    if counted_from is not None:
        return letters[int(target) - counted_from]
    if len(target) == 1 and target in letters:
        return target
    if target in choices:
        return letters[choices.index(target)]
    if len(target) == 1 and target.upper() in letters:
        return target.upper()
    doubt = "; nothing shows whether its numbers count from 0 or 1" if target.isdecimal() else ""
    raise InvalidInput(f"the target {quoted(target)} is neither a choice's letter nor its text{doubt}")


def _role(message: dict[str, Any]) -> str:
    role = as_text(message.get("role", "user"), "role").casefold()
    # OpenAI Evals writes worked examples as system messages with these names.
    if message.get("name") in ("example_user", "example_assistant"):
        return str(message["name"]).removeprefix("example_")
    return "system" if role == "developer" else role


def _content(content: Any) -> str:
    if not isinstance(content, list):
        return as_text(content or "", "content")
    if not all(isinstance(part, dict) and "text" in part for part in content):
        raise NotText
    return "\n".join(as_text(part["text"], "text") for part in content)
