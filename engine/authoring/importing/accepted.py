"""The answers that a row accepts."""

import re
from itertools import pairwise, permutations
from typing import Any

from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.importing.draft import Lists
from runstone.engine.authoring.rows import FileRow, named_fields
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

UNANSWERABLE = "unanswerable"

# Under any other name a list could as well be one answer, such as a sorted list.
_COLUMNS_OF_ALTERNATIVES = ("target", "targets", "ideal", "answers", "answers_spans", "golden_answers")
# `[1, 2]` may be an interval, so only quoted items make a list of a text.
_LIST_OF_TEXTS = re.compile(r"""\s*\[\s*['"]""")
_MAX_SPANS_IN_ANY_ORDER = 4


class AnswerReader:
    def __init__(self, rows: list[FileRow], column: str, lists: Lists | None) -> None:
        self._column = column
        self._is_told = lists is not None
        self._lists = lists or ("any" if column in _COLUMNS_OF_ALTERNATIVES else None)
        values = [row.fields[column] for row in rows if column in row.fields]
        # Among printed values, as when a program's result is asked for, ['a'] may be one too.
        others = [value for value in values if isinstance(self._opened(value), str)]
        self._one_item_is_the_answer = not any(
            value.startswith(("[", "(", "{", "'", '"')) for value in others
        )

    def read(self, row: FileRow) -> list[str]:
        """The first is the expected one."""
        if self._column not in row.fields:
            return []
        given = row.fields[self._column]
        value = self._opened(given)
        if isinstance(value, str | bool):
            return [as_text(value, self._column)]
        if self._lists == "whole" or (isinstance(value, dict) and _spans(value) is None):
            return [given if isinstance(given, str) else as_json(value)]
        if (
            isinstance(value, list)
            and not self._lists
            and (len(value) > 1 or not self._one_item_is_the_answer)
        ):
            raise InvalidInput(
                f"{quoted(self._column)} holds the list {quoted(as_json(value))}; add --lists any "
                "if each item is a right answer, --lists whole if the list is the answer, or --lists text "
                "to keep it as text"
            )
        if isinstance(value, dict) and not self._is_told and _may_be_parts(value):
            raise InvalidInput(
                f"the spans {quoted(as_json(named_fields(value)['spans']))} could be parts of one answer, or "
                "each be right. Import DROP's own JSON file, which tells, or add --lists any if each is right"
            )
        items = value if isinstance(value, list) else [value]
        texts = [text for item in items for text in self._texts(item)]
        # SQuAD 2 gives no span where the passage has no answer.
        return list(dict.fromkeys(texts)) or (
            [UNANSWERABLE] if self._column == "answers" and "context" in row.fields else []
        )

    def _opened(self, value: Any) -> Any:
        if self._lists == "text":
            return as_json(value) if isinstance(value, list | dict) else value
        if not isinstance(value, str):
            return value
        inner = unpacked(value)
        is_list = isinstance(inner, list) and (_LIST_OF_TEXTS.match(value) or self._lists == "whole")
        return inner if is_list or (isinstance(inner, dict) and _spans(inner) is not None) else value

    def _texts(self, item: Any) -> list[str]:
        spans = _spans(item) if isinstance(item, dict) else None
        return [
            text
            for each in ([item] if spans is None else spans)
            if (text := as_text(each, self._column)).strip()
        ]


def _spans(answer: dict[str, Any]) -> list[Any] | None:
    """The texts of an answer as SQuAD, TriviaQA and DROP write one. None for any other object."""
    match named_fields(answer):
        case {"text": list(texts), "answer_start": _} | {"spans": list(texts), "types": _}:
            return texts
        case {"text": str(text), "answer_start": _}:
            return [text]
        case {"value": str(value), "aliases": list(aliases)}:
            return [value, *aliases]
        case {"number": str(number), "spans": list(spans), "date": dict(date)}:
            day, month, year = (date.get(part, "") for part in ("day", "month", "year"))
            dates = [f"{day} {month} {year}", f"{month} {day}, {year}".strip(", ") if day else ""]
            return [number] if number else _all_of(spans) if spans else [" ".join(d.split()) for d in dates]
        case {"text": list(texts), **others} if not others:
            return texts
    return None


def _may_be_parts(answer: dict[str, Any]) -> bool:
    """DROP's flat form runs every annotator's spans together. One wording of a thing holds another."""
    match named_fields(answer):
        case {"spans": list(texts), "types": list(types)}:
            spans = (str(text) for text, kind in zip(texts, types, strict=False) if kind == "span")
            words = [set(re.findall(r"\w+", span.casefold())) - {"the", "a", "of"} for span in spans]
            return len(words) > 1 and not all(one <= other or other <= one for one, other in pairwise(words))
    return False


def _all_of(spans: list[Any]) -> list[str]:
    """Several spans are one answer together, in any order."""
    texts = [as_text(span, "spans") for span in spans]
    orders = permutations(texts) if len(texts) <= _MAX_SPANS_IN_ANY_ORDER else [tuple(texts)]
    joints = (", ", " and ", ", and ")
    return [
        joint.join(filter(None, (", ".join(order[:-1]), order[-1]))) for order in orders for joint in joints
    ]
