"""Owners' regular expressions, bounded in size when they are published and in CPU time when they run.

A small pattern is tried in place for a moment. Only a side process, whose clock counts nothing but the
search, may call it too slow.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import regex

from runstone.engine.judging.candidate import InvalidJudgment, NoAnswer, ReadAnswer, quoted
from runstone.engine.judging.side_process import in_side_process, require_side_process

CPU_SECONDS = 2.0
MAX_PATTERN_CHARACTERS = 10_000
_MAX_UNROLLED = 500_000
_SECONDS_IN_PLACE = 0.002
_CHARACTERS_IN_PLACE = 500
# Compiled, each unrolled character takes up to about 20 bytes, so this bounds the cache too.
_UNROLLED_IN_PLACE = 20_000
# An escape, or else a `+` or the least of a count. A verbose pattern may have space and comments in between.
_EXACT_COUNT = re.compile(r"(?<!\\[a-zA-Z])\{[0-9]{2,6}+,?\}")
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
        regex.compile(_with_small_counts(pattern), cache_pattern=False)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"{quoted(pattern)} is not a valid regular expression: {error}"
    return None


def matches(pattern: str, text: str, *, case_sensitive: bool) -> bool:
    with _bounded(pattern, 0 if case_sensitive else regex.IGNORECASE) as (expression, seconds):
        return expression.search(text, timeout=seconds) is not None


def extracted(pattern: str, text: str, *, case_sensitive: bool = True) -> ReadAnswer:
    """The last match: its first group that took part, or all of it where there is none."""
    flags = regex.MULTILINE | (0 if case_sensitive else regex.IGNORECASE)
    with _bounded(pattern, flags) as (expression, seconds):
        # `(.*)` also matches the nothing that follows its real match.
        found = deque((match for match in expression.finditer(text, timeout=seconds) if match[0]), maxlen=1)
    if not found:
        raise NoAnswer(f"Nothing in the answer matches {quoted(pattern)}.")
    answer: str = next((group for group in found[0].groups() if group is not None), found[0][0])
    return ReadAnswer(answer.strip(), "extract")


@contextmanager
def _bounded(pattern: str, flags: int) -> Iterator[tuple[regex.Pattern[str], float]]:
    try:
        expression = _small(pattern, flags) if len(pattern) <= _CHARACTERS_IN_PLACE else None
        if expression is None:
            require_side_process()
            expression = _large(pattern, flags)
        yield expression, CPU_SECONDS if in_side_process() else _SECONDS_IN_PLACE
    except (TimeoutError, MemoryError):
        require_side_process()
        raise InvalidJudgment(
            f"The regular expression {quoted(pattern)} did not finish within {CPU_SECONDS:g} s on this "
            "answer. The challenge's owner must simplify it."
        ) from None


@lru_cache(maxsize=64)
def _small(pattern: str, flags: int) -> regex.Pattern[str] | None:
    is_small = _unrolled_size(pattern) <= _UNROLLED_IN_PLACE
    return regex.compile(pattern, flags, cache_pattern=False) if is_small else None


@lru_cache(maxsize=1)
def _large(pattern: str, flags: int) -> regex.Pattern[str]:
    return regex.compile(pattern, flags, cache_pattern=False)


def _with_small_counts(pattern: str) -> str:
    """Valid exactly if the pattern is, and quick to compile."""
    return _EXACT_COUNT.sub("{2}", pattern)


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
