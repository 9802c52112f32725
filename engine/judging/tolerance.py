"""Comparing numbers, in decimal so that no verdict depends on binary rounding."""

import re
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

# A relative tolerance this small allows for rounding, so it never lets one whole number pass for another.
ROUNDING_TOLERANCE = 1e-4
ARITHMETIC = Context(prec=200, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])

_HALF = Decimal("0.5")
_TOKEN = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,9})?")
_WHOLE = re.compile(r"[-+]?[0-9]++")


def token_number(token: str) -> Decimal | None:
    """Plain decimal notation alone: `nan`, `inf`, `1_0` and `0x10` are words."""
    return Decimal(token) if _TOKEN.fullmatch(token) else None


def is_close(answer: Decimal, expected: Decimal, absolute: float | None, relative: float | None) -> bool:
    """Within either tolerance."""
    if answer == expected:
        return True
    error = ARITHMETIC.subtract(answer, expected).copy_abs()
    if absolute and error <= Decimal(repr(absolute)):
        return True
    if not relative or error > ARITHMETIC.multiply(Decimal(repr(relative)), expected.copy_abs()):
        return False
    return relative > ROUNDING_TOLERANCE or error < _HALF or not _WHOLE.fullmatch(str(expected))
