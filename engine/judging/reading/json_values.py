"""The JSON value that a reply gives as its answer. It must be valid as it stands: nothing is repaired."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import Any

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.declared import declarations, require_one
from runstone.engine.judging.reading.fences import fenced_blocks
from runstone.engine.judging.reading.overrun import starts_another_turn
from runstone.engine.judging.reading.retractions import denies

MAX_DEPTH = 100
_MOST = 10

_OPENING = re.compile(r"\{(?=\s*+[\"'}]|\s*+\w++\s*+:)|\[(?=\s*+(?:[-\"'{\[\]0-9]|true|false|null))")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_ASIDE = re.compile(
    r"(?:(?:^|\n|\. )\W{0,5}(?:(?:If|Or, if|Let me know|For (?:example|instance),?) (?:e\.g\.|[^.\n]){1,200}"
    r"|(?:The s|S)chema[ \w]{0,12})"
    r"|\b(?:not|e\.g|such as))(?:\W|json)*+\Z"
)
_NEXT_QUESTION = re.compile(r"\n\n(?:Question|Q):")
_NEXT_EXAMPLE = re.compile(r"\s*+(?<=\n)(?:Input|Text|Sentence):")
_ALTERNATIVE = re.compile(
    r"(?:\W|json)*+(?:(?:or|alternatively|(?:option|alternative) [2-9B-E])\b(?:\W|json)*+)?", re.IGNORECASE
)


def json_in(reply: str) -> ReadAnswer:
    """The whole reply, else its last JSON block, tag or answer line, else the last value in its prose."""
    if json_fault(text := reply.strip()) is None:
        return ReadAnswer(text, "whole_reply")
    fenced = fenced_blocks(text)
    blocks = [block for block in fenced if block.language in ("json", "jsonc", "json5")] or [
        block for block in fenced if not block.language and _OPENING.match(block.code(text).strip())
    ]
    after_blocks = text[blocks[-1].end :] if blocks else text
    marked = [each for each in declarations(after_blocks) if each.rule in ("tag", "answer_line")]
    if marked and json_fault(last := marked[-1].text) is None and (not blocks or _OPENING.match(last)):
        return ReadAnswer(last, marked[-1].rule)
    if blocks:
        return _last_of([(block.start, block.end, block.code(text)) for block in blocks], text, "code_block")
    values = [(start, end, text[start:end]) for start, end in _bracketed(text)]
    # A short array in prose is more often a citation, such as [1], than the answer.
    if values := [value for value in values if "{" in value[2]] or values:
        return _last_of(values, text, "json_value")
    raise NoAnswer("The reply holds no JSON.")


def _last_of(values: list[tuple[int, int, str]], reply: str, rule: str) -> ReadAnswer:
    """Less any later one past the model's turn, or in an aside such as "If it had no age, I would give"."""
    for count, (before, value) in enumerate(pairwise(values), 1):
        between = reply[before[1] : value[0]]
        if (
            starts_another_turn(between)
            or _NEXT_QUESTION.search(between)
            or (not before[0] and _NEXT_EXAMPLE.match(between))
        ):
            values = values[:count]
            break
    values = (values[1:] if denies(reply[: values[0][0]]) else values)[-_MOST:]
    if not values:
        raise NoAnswer("The reply disowns the only JSON that it holds.")
    later = (
        value for before, value in pairwise(values) if not _ASIDE.search(reply[before[1] : value[0]][-300:])
    )
    values = [values[0], *later][-2:]
    if len(values) > 1 and _ALTERNATIVE.fullmatch(reply, values[0][1], values[1][0]):
        require_one(*("".join(value[2].split()) for value in values))
    return ReadAnswer(values[-1][2].strip(), rule)


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """Outermost values only, so that a part of a broken one is never taken for the whole."""
    end = 0
    while opening := _OPENING.search(text, end):
        end = next((token.end() for token, depth in _depths(text, opening.start()) if not depth), len(text))
        yield opening.start(), end


def _depths(text: str, start: int = 0) -> Iterator[tuple[re.Match[str], int]]:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        yield token, depth


def json_fault(text: str) -> str | None:
    try:
        decoded(text)
    except ValueError as error:
        return str(error)
    return None


def decoded(text: str) -> Any:
    """With exact numbers. Raises ValueError, also for NaN, a repeated key and nesting past the limit."""
    if text.count("[") + text.count("{") > MAX_DEPTH and any(depth > MAX_DEPTH for _, depth in _depths(text)):
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    return json.loads(text, parse_float=_number, parse_constant=_refuse, object_pairs_hook=without_repeats)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("an object repeats a key")
    return fields


def _number(spelling: str) -> int | Decimal:
    """`1.0` is the integer 1, as it is to JSON Schema."""
    if len(spelling.lower().partition("e")[2].lstrip("+-")) > 4:
        raise ValueError("a number's exponent has over four digits")
    number = Decimal(spelling)
    return int(number) if number.adjusted() < 400 and number == number.to_integral_value() else number


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")
