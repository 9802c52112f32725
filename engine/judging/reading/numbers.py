"""Reading and comparing numbers, in decimal so that no verdict depends on binary rounding."""

import re
from collections import deque
from decimal import Decimal

from runstone.engine.judging.tolerance import ARITHMETIC

_EXPONENT = r"(?:[eE][-+]?[0-9]{1,9}(?![0-9]))?"
_SEPARATOR = re.compile(r"\{,\}|,\\!|\\,|[,\u2009\u202f]")
_DIGITS = rf"(?:[0-9]{{1,3}}(?:(?:{_SEPARATOR.pattern})[0-9]{{3}}(?![0-9]))++|[0-9]++)"
_UNSIGNED = rf"(?:{_DIGITS}(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++){_EXPONENT}"
_IN_PROSE = re.compile(
    r"(?P<minus>(?<![\w)%-])[-\u2212\u2013](?:\\?[$€£¥₹])?)?"
    rf"(?:\\[dt]?frac\{{(?P<top>-?{_UNSIGNED})\}}\{{(?P<bottom>{_UNSIGNED})\}}"
    r"|\\[dt]?frac(?P<top_digit>[0-9])(?P<bottom_digit>[0-9])"
    rf"|(?P<value>{_UNSIGNED})(?:/(?P<divisor>{_UNSIGNED}))?)"
)


def last_number(text: str) -> str | None:
    """As it is spelled in the text."""
    end = max(map(text.rfind, "0123456789"))
    if end < 0:
        return None
    start = max(text.rfind(" ", 0, end), text.rfind("\n", 0, end)) + 1
    return deque(_IN_PROSE.finditer(text, start, end + 2), maxlen=1)[0][0]


def numbers_in(text: str) -> list[str]:
    return [match[0] for match in _IN_PROSE.finditer(text)]


def prose_number(spelling: str) -> Decimal | None:
    """The value of what `last_number` found. None for a division by zero."""
    parts = _IN_PROSE.fullmatch(spelling)
    if parts is None:
        return None
    value = Decimal(_SEPARATOR.sub("", parts["top"] or parts["top_digit"] or parts["value"]))
    if divisor := parts["bottom"] or parts["bottom_digit"] or parts["divisor"]:
        value = ARITHMETIC.divide(value, Decimal(_SEPARATOR.sub("", divisor)))
    if not value.is_finite():
        return None
    return value.copy_negate() if parts["minus"] else value
