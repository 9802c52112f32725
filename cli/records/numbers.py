"""Scores are decimals as typed and fractions when computed. They are never floats."""

import re
from decimal import Decimal
from fractions import Fraction

from runstone.engine.errors import InvalidInput

# The bounds hold any float, and keep a typo such as 1e999999999 from becoming a huge fraction.
_NUMBER = re.compile(r"[-+]?(\d{1,100}(\.\d{0,400})?|\.\d{1,400})(e[-+]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_PLACES = 4


def parse_number(text: str, name: str) -> Decimal:
    if not _NUMBER.fullmatch(text.strip()):
        raise InvalidInput(f"{name} must be a number such as 87.5, not '{text[:40]}'.")
    return Decimal(text)


def as_decimal(value: Fraction) -> Decimal:
    """The exact decimal where there is one, and otherwise four places."""
    places = value.denominator.bit_length()
    if 10**places % value.denominator:
        places = _PLACES
    scaled = round(value * 10**places)
    while places and scaled % 10 == 0:
        scaled, places = scaled // 10, places - 1
    return Decimal(f"{scaled}e-{places}")
