"""Owners' regular expressions, bounded in size when they are published and in time when they run."""

import re
from collections import deque
from functools import lru_cache

import regex

from runstone.engine.judging.candidate import Answer, InvalidJudgment, NoAnswer, quoted
from runstone.engine.judging.side_process import require_side_process

TIMEOUT_SECONDS = 2.0
MAX_PATTERN_CHARACTERS = 10_000
_MAX_UNROLLED = 500_000
# An escape, or else a `+` or the least of a count. A verbose pattern may have space and comments in between.
_REPEAT = re.compile(r"\\[pP]\{[A-Za-z_]++\}|\\.|([)}\n]\s*+)?(\+|\{(?:[\d\s]|#.*+)*+)")


def pattern_fault(pattern: str) -> str | None:
    """Why the pattern may not be published, if it may not."""
    if not 0 < len(pattern) <= MAX_PATTERN_CHARACTERS:
        return f"must be a regular expression of 1 to {MAX_PATTERN_CHARACTERS:,} characters"
    try:
        if _unrolled_size(pattern) > _MAX_UNROLLED:
            return (
                f"{quoted(pattern)} repeats too much: its length times its counts is over {_MAX_UNROLLED:,}"
            )
        compiled(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"{quoted(pattern)} is not a valid regular expression: {error}"
    return None


@lru_cache(maxsize=256)
def compiled(pattern: str, *, case_sensitive: bool = True, by_line: bool = False) -> regex.Pattern[str]:
    flags = (0 if case_sensitive else regex.IGNORECASE) | (regex.MULTILINE if by_line else 0)
    return regex.compile(pattern, flags, cache_pattern=False)


def matches(pattern: str, text: str, *, case_sensitive: bool) -> bool:
    require_side_process()
    expression = compiled(pattern, case_sensitive=case_sensitive)
    try:
        return expression.search(text, timeout=TIMEOUT_SECONDS) is not None
    except (TimeoutError, MemoryError):
        raise _too_slow(pattern) from None


def extracted(pattern: str, text: str, *, case_sensitive: bool = True) -> Answer:
    """The last match: its first group that took part, or all of it where there is none."""
    require_side_process()
    expression = compiled(pattern, case_sensitive=case_sensitive, by_line=True)
    try:
        # `(.*)` also matches the nothing that follows its real match.
        found = deque((m for m in expression.finditer(text, timeout=TIMEOUT_SECONDS) if m[0]), maxlen=1)
    except (TimeoutError, MemoryError):
        raise _too_slow(pattern) from None
    if not found:
        raise NoAnswer(f"Nothing in the answer matches {quoted(pattern)}.")
    answer: str = next((group for group in found[0].groups() if group is not None), found[0][0])
    return Answer(answer.strip(), "extract")


def _too_slow(pattern: str) -> InvalidJudgment:
    return InvalidJudgment(
        f"The regular expression {quoted(pattern)} did not finish within {TIMEOUT_SECONDS:g} s on this "
        "answer. The challenge's owner must simplify it."
    )


def _unrolled_size(pattern: str) -> int:
    """Compiling copies a part once for each repeat that it must make, and no timeout covers that.

    This is an upper bound, which needs no parser: it takes every repeated group to hold all the others.
    """
    of_groups = of_one_item = 1
    for after_group, repeat in _REPEAT.findall(pattern):
        if repeat:
            copies = 1 + (1 if repeat == "+" else int(re.sub(r"#.*|\D", "", repeat) or 0))
            if after_group:
                of_groups *= copies
            else:
                of_one_item = max(of_one_item, copies)
    return len(pattern) * of_groups * of_one_item
