"""The boxed answer of a worked solution."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*+")
_BRACE = re.compile(r"\\.|[{}]")
_UNBRACED = re.compile(r"[^\s$]*[^\s$.,]")


def boxed_answer(solution: str) -> str | None:
    """What the last box holds. None if there is no box, or if the last is empty or never closed."""
    boxes = list(_BOX.finditer(solution))
    if not boxes:
        return None
    start = boxes[-1].end()
    if not solution.startswith("{", start):
        unbraced = _UNBRACED.match(solution, start)
        return unbraced[0] if unbraced else None
    depth = 0
    for brace in _BRACE.finditer(solution, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return solution[start + 1 : brace.start()].strip() or None
    return None
