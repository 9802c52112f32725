"""Owners' regular expressions, bounded in size when they are published and in time when they run."""

from collections import deque
from functools import lru_cache

import regex
from regex import _regex_core as syntax  # type: ignore[attr-defined]

from runstone.engine.judging.candidate import InvalidJudgment, quoted

TIMEOUT_SECONDS = 2.0
MAX_PATTERN_CHARACTERS = 10_000
_MAX_NODES = 20_000


def pattern_fault(pattern: str) -> str | None:
    """Why the pattern may not be published, if it may not."""
    if not 0 < len(pattern) <= MAX_PATTERN_CHARACTERS:
        return f"must be a regular expression of 1 to {MAX_PATTERN_CHARACTERS:,} characters"
    try:
        if _unrolled_size(_syntax_tree(pattern)) > _MAX_NODES:
            return f"{quoted(pattern)} repeats too much: its counts multiply to over {_MAX_NODES:,}"
        compiled(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"{quoted(pattern)} is not a valid regular expression: {error}"
    return None


@lru_cache(maxsize=256)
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


def _syntax_tree(pattern: str) -> object:
    flags = 0
    while True:
        source = syntax.Source(pattern)
        info = syntax.Info(flags, source.char_type, {})
        info.guess_encoding = regex.UNICODE
        source.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            return syntax._parse_pattern(source, info)
        except syntax._UnscopedFlagSet:
            flags = info.global_flags


def _unrolled_size(node: object) -> int:
    """Compiling copies a part once for each repeat that it must make, and no timeout covers that."""
    if isinstance(node, list | tuple):
        return sum(map(_unrolled_size, node))
    if not isinstance(node, syntax.RegexBase):
        return 0
    copies: int = getattr(node, "min_count", 0) + 1
    return 1 + copies * _unrolled_size([part for name, part in vars(node).items() if name != "_key"])
