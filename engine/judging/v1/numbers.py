"""Reading and comparing numbers, in decimal so that no verdict depends on binary rounding."""

import re
from collections import deque
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from runstone.engine.judging.judges import NumericJudge, TokensJudge

# A relative tolerance this small allows for rounding, so it never lets one whole number pass for another.
ROUNDING_TOLERANCE = 1e-4

_ARITHMETIC = Context(prec=200, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
_HALF = Decimal("0.5")

_EXPONENT = r"(?:[eE][-+]?[0-9]{1,9}(?![0-9]))?"
_TOKEN = re.compile(rf"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++){_EXPONENT}")
_WHOLE = re.compile(r"[-+]?[0-9]++")

_SEPARATOR = re.compile(r"\{,\}|,\\!|\\,|[,\u2009\u202f]")
_DIGITS = rf"(?:[0-9]{{1,3}}(?:(?:{_SEPARATOR.pattern})[0-9]{{3}}(?![0-9]))++|[0-9]++)"
_UNSIGNED = rf"(?:{_DIGITS}(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++){_EXPONENT}"
_IN_PROSE = re.compile(
    r"(?P<minus>(?<![\w)%-])[-\u2212\u2013](?:\\?[$€£¥₹])?)?"
    rf"(?:\\[dt]?frac\{{(?P<top>-?{_UNSIGNED})\}}\{{(?P<bottom>{_UNSIGNED})\}}"
    r"|\\[dt]?frac(?P<top_digit>[0-9])(?P<bottom_digit>[0-9])"
    rf"|(?P<value>{_UNSIGNED})(?:/(?P<divisor>{_UNSIGNED}))?)"
)


def token_number(token: str) -> Decimal | None:
    """Plain decimal notation alone: `nan`, `inf`, `1_0` and `0x10` are words."""
    return Decimal(token) if _TOKEN.fullmatch(token) else None


def last_number(text: str) -> str | None:
    """As it is spelled in the text."""
    end = max(map(text.rfind, "0123456789"))
    if end < 0:
        return None
    start = max(text.rfind(" ", 0, end), text.rfind("\n", 0, end)) + 1
    return deque(_IN_PROSE.finditer(text, start, end + 2), maxlen=1)[0][0]


def prose_number(spelling: str) -> Decimal | None:
    """The value of what `last_number` found. None for a division by zero."""
    parts = _IN_PROSE.fullmatch(spelling)
    if parts is None:
        return None
    value = Decimal(_SEPARATOR.sub("", parts["top"] or parts["top_digit"] or parts["value"]))
    if divisor := parts["bottom"] or parts["bottom_digit"] or parts["divisor"]:
        value = _ARITHMETIC.divide(value, Decimal(_SEPARATOR.sub("", divisor)))
    if not value.is_finite():
        return None
    return value.copy_negate() if parts["minus"] else value


def is_close(answer: Decimal, expected: Decimal, judge: NumericJudge | TokensJudge) -> bool:
    """Within either tolerance."""
    if answer == expected:
        return True
    error = _ARITHMETIC.subtract(answer, expected).copy_abs()
    absolute, relative = judge.float_absolute_tolerance, judge.float_relative_tolerance
    if absolute and error <= Decimal(repr(absolute)):
        return True
    if not relative or error > _ARITHMETIC.multiply(Decimal(repr(relative)), expected.copy_abs()):
        return False
    return relative > ROUNDING_TOLERANCE or error < _HALF or not _WHOLE.fullmatch(str(expected))
