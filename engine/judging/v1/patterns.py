"""Owners' regular expressions, bounded in time."""

from collections import deque
from functools import lru_cache

import regex

from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.v1.verdicts import quoted

TIMEOUT_SECONDS = 2.0


@lru_cache(maxsize=4)
def compiled(pattern: str, *, case_sensitive: bool = True, by_line: bool = False) -> regex.Pattern[str]:
    flags = (0 if case_sensitive else regex.IGNORECASE) | (regex.MULTILINE if by_line else 0)
    return regex.compile(pattern, flags, cache_pattern=False)


def matches(pattern: str, text: str, *, case_sensitive: bool) -> bool:
    expression = compiled(pattern, case_sensitive=case_sensitive)
    try:
        return expression.search(text, timeout=TIMEOUT_SECONDS) is not None
    except (TimeoutError, MemoryError):
        raise _too_slow(pattern) from None


def extracted(pattern: str, text: str, *, case_sensitive: bool = True) -> str | None:
    """The last match: its first group that took part, or all of it where there is none."""
    expression = compiled(pattern, case_sensitive=case_sensitive, by_line=True)
    try:
        # `(.*)` also matches the nothing that follows its real match.
        found = deque((m for m in expression.finditer(text, timeout=TIMEOUT_SECONDS) if m[0]), maxlen=1)
    except (TimeoutError, MemoryError):
        raise _too_slow(pattern) from None
    if not found:
        return None
    answer: str = next((group for group in found[0].groups() if group is not None), found[0][0])
    return answer.strip()


def _too_slow(pattern: str) -> InvalidJudgment:
    return InvalidJudgment(
        f"The regular expression {quoted(pattern)} did not finish within {TIMEOUT_SECONDS:g} s on this "
        "answer. The challenge's owner must simplify it."
    )
