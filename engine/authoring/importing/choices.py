"""A row's choices, however they are written."""

import re
from collections import Counter
from hashlib import sha256
from typing import Any, NamedTuple

from runstone.engine.authoring.cells import as_text, unpacked
from runstone.engine.authoring.importing.columns import Columns
from runstone.engine.authoring.importing.draft import ImportOptions
from runstone.engine.authoring.rows import FileRow
from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

_OWN_LETTER = re.compile(r"\(?([A-Za-z])(?: ?\)\s*|[.:．、]\s+|[．、：])")
_LETTER_IN_A_TEXT = re.compile(r"(?:^|[\s,;|])\s*\(?([A-Za-z])(?: ?\)|[.:](?=\s))")
_SEPARATORS = ("\n", "|", ";", ",", " ")


class Choices(NamedTuple):
    """`labels` are the source's own names for the texts, where it has any."""

    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()


class ChoiceReader:
    """It sees the whole file first, since only that shows whether `A. Smith` starts with its own letter."""

    def __init__(self, rows: list[FileRow], columns: Columns, options: ImportOptions) -> None:
        self._columns, self._column = columns, columns.parts.get("choices", "")
        cells = [cell for row in rows if isinstance(cell := row.fields.get(self._column), str)]
        texts = [
            cell.strip()
            for cell in cells
            if not cell.lstrip().startswith(("[", "{")) and not _split_at_letters(cell)
        ]
        self._separator = options.choice_separator or (_separator_of(texts) if texts else ",")
        listed = [choices.texts for row in rows[:200] if (choices := self._if_readable(row))]
        self._are_lettered = 2 * sum(map(_start_with_own_letters, listed)) > len(listed)

    def read(self, row: FileRow) -> Choices:
        texts, labels = self._as_written(row)
        while texts and not texts[-1]:
            texts = texts[:-1]
        # MMLU-Pro has a list of one. A lone choice in a table's cell is more likely one that failed to split.
        fewest = 1 if isinstance(unpacked(row.fields.get(self._column)), list) else 2
        if not fewest <= len(texts) <= len(CHOICE_LETTERS):
            raise InvalidInput(f"it needs 2 to {len(CHOICE_LETTERS)} choices, and has {len(texts):,}")
        # Some of AQuA's have their letter twice.
        while self._are_lettered and _start_with_own_letters(texts):
            texts = tuple(_OWN_LETTER.sub("", text, count=1) for text in texts)
        return Choices(texts, labels)

    def _if_readable(self, row: FileRow) -> Choices | None:
        try:
            return self._as_written(row)
        except InvalidInput:
            return None

    def _as_written(self, row: FileRow) -> Choices:
        if self._columns.choices:
            return Choices(_texts([row.fields.get(name) for name in self._columns.choices]))
        match unpacked(row.fields.get(self._column, [])):
            case {"text": list(texts), "label": list(labels)} if len(texts) == len(labels):
                return Choices(_texts(texts), _texts(labels))
            case dict(by_label):
                given = {label: text for label, text in by_label.items() if text is not None}
                return Choices(_texts(list(given.values())), _texts(list(given)))
            case list(items) if items and all(isinstance(item, dict) and "text" in item for item in items):
                return Choices(*(_texts([item.get(name) for item in items]) for name in ("text", "label")))
            case list(items):
                return Choices(_texts(items))
            case str(text) if not text.lstrip().startswith(("[", "{")):
                return Choices(_texts(_split_at_letters(text) or text.strip().split(self._separator)))
            case other:
                raise InvalidInput(f"its choices are not a list that can be read: {quoted(str(other))}")


def shuffled(
    row: FileRow, right: str, columns: Columns, seed: int, question: str
) -> tuple[tuple[str, ...], str]:
    """The choices and the right one's letter. The order depends on nothing but the seed and this row."""
    wrong: list[Any] = []
    for name in columns.distractors:
        value = row.fields.get(name, [])
        if name.endswith("s") and isinstance(value := unpacked(value), str):
            value = value.split(";")
        wrong += value if isinstance(value, list) else [value]
    right = right.strip()
    texts = [right, *(text for text in _texts(wrong) if text and text != right)]
    if not right or not 2 <= len(texts) <= len(CHOICE_LETTERS):
        raise InvalidInput(f"it needs a right answer and 1 to {len(CHOICE_LETTERS) - 1} wrong ones")
    order = sorted(
        range(len(texts)), key=lambda n: sha256(ascii((seed, question, right, n)).encode()).digest()
    )
    return tuple(texts[n] for n in order), CHOICE_LETTERS[order.index(0)]


def letters_offered(prompt: str) -> str:
    """The letters of options that stand in a prompt, as in `(A) red (B) blue`."""
    letters = ""
    for found in _LETTER_IN_A_TEXT.finditer(prompt):
        if CHOICE_LETTERS.startswith(letters + found[1].upper()):
            letters += found[1].upper()
    return letters if len(letters) > 1 else ""


def _texts(values: list[Any]) -> tuple[str, ...]:
    return tuple("" if value is None else as_text(value, "choices").strip() for value in values)


def _start_with_own_letters(texts: tuple[str, ...]) -> bool:
    starts = [(_OWN_LETTER.match(text), text) for text in texts if text]
    letters = "".join(
        found[1].upper() if found and found.end() < len(text) else "?" for found, text in starts
    )
    return len(letters) > 1 and CHOICE_LETTERS.startswith(letters)


def _split_at_letters(text: str) -> list[str]:
    """`a ) 38 , b ) 27` as its choices, or nothing where the text is not lettered from its start."""
    marks: list[re.Match[str]] = []
    for found in _LETTER_IN_A_TEXT.finditer(text):
        if CHOICE_LETTERS[len(marks) : len(marks) + 1] == found[1].upper():
            marks.append(found)
    if len(marks) < 2 or text[: marks[0].start()].strip():
        return []
    ends = [mark.start() for mark in marks[1:]]
    return [
        text[mark.end() : end].rstrip(" ,;|") for mark, end in zip(marks, [*ends, len(text)], strict=True)
    ]


def _separator_of(cells: list[str]) -> str:
    """The first that most cells hold. Commas and spaces also stand in choices, so they must split evenly."""
    separator = next((s for s in _SEPARATORS if 2 * sum(s in cell for cell in cells) > len(cells)), ",")
    if separator in ", ":
        usual = Counter(cell.count(separator) for cell in cells).most_common(1)[0][0]
        for cell in cells:
            is_uneven = cell.count(separator) != usual or 0 < cell.count(", ") < cell.count(",")
            if is_uneven:
                raise InvalidInput(
                    f"the choices {quoted(cell)} may hold {separator!r} inside a choice. "
                    f"Write them as a JSON list, or add --choice-separator {separator!r}"
                )
    return separator
