"""The boxed answer of a reply or of a worked solution."""

import re
from collections.abc import Callable, Sequence

from runstone.engine.judging.maths.equivalence import equivalent
from runstone.engine.judging.reading.declared import Declaration, declarations

Equivalence = Callable[[str, str], bool]

_MOST_BETWEEN_BOXES = 80
_NEW_THOUGHT = re.compile(
    r"(?i)\n|[.!?]\W*\s|\b(?:wait|actually|sorry|oops|instead|mean|not|answer|so|thus)\b"
)
_NEXT_ITEM = re.compile(
    r"(?i)(?:\\text|\\q?quad|\W|\band\b|\bor\b)*+(?:\w(?:_\w)?\W*+|(?:if|otherwise)\b[^.\n]*+)?"
)
_ROUNDS = re.compile(r"\\approx|≈|approximately|about")


def boxed_answer(solution: str) -> str | None:
    boxes = [one for one in declarations(solution) if one.rule == "box"]
    return last_boxes(boxes, solution, equivalent).text if boxes else None


def last_boxes(boxes: Sequence[Declaration], text: str, same: Equivalence) -> Declaration:
    """The last box, as one list with those that stand together with it: `\\boxed{1} and \\boxed{2}`."""
    last = first = boxes[-1]
    answer, seen = last.text, {last.text}
    for box in reversed(boxes[:-1]):
        if box.end > first.start:
            continue
        between = text[box.end : first.start]
        if len(between) > _MOST_BETWEEN_BOXES or (
            _NEW_THOUGHT.search(between) and not _NEXT_ITEM.fullmatch(between)
        ):
            break
        if box.text not in seen and not same(last.text, box.text):
            answer = f"{box.text}{' ≈' if _ROUNDS.search(between) else ','} {answer}"
        seen.add(box.text)
        first = box
    return last._replace(start=first.start, text=answer)
