"""Which choice an answer key names. A key may be a letter, a text or a number, and the whole file decides."""

import re
from typing import get_args

from runstone.engine.authoring.importing.choices import Choices
from runstone.engine.authoring.importing.draft import AnswerKey
from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.wording import counted

_LETTER = re.compile(
    r"(?:(?:option|choice|answer)[ _]?)?[(\[]?([a-z])(?:[)\].:]\s*(.*))?", re.IGNORECASE | re.DOTALL
)
_NUMBER = re.compile(r"(?:(?:option|choice|answer)[ _]?)?([0-9]{1,2})(?:\.0)?", re.IGNORECASE)
_AS: dict[AnswerKey, str] = {
    "letter": "a letter",
    "text": "a text",
    "from-0": "a count from 0",
    "from-1": "a count from 1",
}

# Under each way of reading a key, the choice that it names. Ways that name none are absent.
Readings = dict[AnswerKey, int]


def readings_of(key: str, choices: Choices) -> Readings:
    key, texts = key.strip(), choices.texts
    readings: Readings = {}
    if key in choices.labels:
        readings["letter"] = choices.labels.index(key)
    elif lettered := _LETTER.fullmatch(key):
        index = CHOICE_LETTERS.find(lettered[1].upper())
        if 0 <= index < len(texts) and lettered[2] in (None, "", texts[index]):
            readings["letter"] = index
    folded = [text.casefold() for text in texts]
    if key in texts:
        readings["text"] = texts.index(key)
    elif folded.count(key.casefold()) == 1:
        readings["text"] = folded.index(key.casefold())
    if key not in choices.labels and (number := _NUMBER.fullmatch(key)):
        readings |= {"from-0": int(number[1]), "from-1": int(number[1]) - 1}
    return {way: index for way, index in readings.items() if 0 <= index < len(texts)}


def ways_of_reading(
    keys: list[tuple[str, str, Readings]], asked: AnswerKey | None, usual: AnswerKey | None
) -> list[AnswerKey]:
    """The ways that the file's keys are written. `keys` are each row's place, key and readings."""
    if asked:
        return [asked]
    readable = [readings for *_, readings in keys if readings]
    fits: dict[AnswerKey, int] = {
        way: sum(way in readings for readings in readable) for way in get_args(AnswerKey)
    }
    best = [way for way, count in fits.items() if count == max(fits.values())]
    if usual in best:
        return [usual]
    if fits[best[0]] < len(readable):
        # The file mixes ways. One counts only if some row can be read in no other.
        needed = [way for way in fits if any(readings.keys() == {way} for readings in readable)]
        best = list(dict.fromkeys([*best, *needed]))
        if {"from-0", "from-1"} <= set(best):
            raise _in_doubt(
                "some keys count from 0 and others from 1, or nothing shows which", ["from-0", "from-1"]
            )
        return best
    for place, key, readings in keys:
        if len({readings[way] for way in best if readings}) > 1:
            doubt = (
                "count from 0 or 1"
                if best == ["from-0", "from-1"]
                else "be " + " or ".join(_AS[w] for w in best)
            )
            raise _in_doubt(f"the key {quoted(key)} in {place} could {doubt}, and no row shows which", best)
    return best


def letters_named(key: str, readings: Readings, ways: list[AnswerKey], choices: Choices) -> list[str]:
    """The right letter, and then those of choices with the very same text."""
    named = {readings[way] for way in ways if way in readings}
    if len(named) > 1:
        raise _in_doubt(
            f"the key {quoted(key)} could be {' or '.join(_AS[w] for w in ways if w in readings)}", ways
        )
    if not named:
        raise InvalidInput(f"the key {quoted(key)} names none of its {counted(len(choices.texts), 'choice')}")
    (index,) = named
    if not choices.texts[index]:
        raise InvalidInput(f"the key {quoted(key)} names an empty choice")
    twins = [n for n, text in enumerate(choices.texts) if text == choices.texts[index] and n != index]
    return [CHOICE_LETTERS[n] for n in (index, *twins)]


def letter_in(key: str) -> str | None:
    """`B` from `(B)`."""
    found = _LETTER.fullmatch(key.strip())
    return found[1].upper() if found and not found[2] else None


def _in_doubt(doubt: str, ways: list[AnswerKey]) -> InvalidInput:
    return InvalidInput(f"{doubt}; say which with {' or '.join(f'--key {way}' for way in ways)}")
