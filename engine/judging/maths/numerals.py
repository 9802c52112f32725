"""Numbers as they are written: decimals, repeating decimals and mixed numbers."""

from fractions import Fraction

from runstone.engine.judging.maths.cursor import TokenCursor
from runstone.engine.judging.maths.syntax import Unreadable


def take_numeral(cursor: TokenCursor) -> Fraction:
    digits = cursor.take().text
    if cursor.peek().text == "." and cursor.peek(1).text in ("\\overline", "\\dot"):
        digits += cursor.take().text
    if "." in digits and cursor.peek().text in ("\\overline", "\\dot") and digits.replace(".", "").isdigit():
        return _repeating(digits, cursor)
    return Fraction(digits) + (_take_proper_fraction(cursor) if digits.isdigit() else 0)


def _repeating(digits: str, cursor: TokenCursor) -> Fraction:
    period = ""
    while cursor.accept("\\overline", "\\dot"):
        period += cursor.take_verbatim()
        # Dots mark only the first and the last digit of the period.
        if cursor.peek().kind == "number" and cursor.peek(1).text == "\\dot":
            period += cursor.take().text
    if not (period.isascii() and period.isdigit()):
        raise Unreadable
    places = len(digits.partition(".")[2])
    return Fraction(digits) + Fraction(int(period), (10 ** len(period) - 1) * 10**places)


def _take_proper_fraction(cursor: TokenCursor) -> Fraction:
    """The half of `2\\frac{1}{2}` or `2 1/2`. In `2\\frac{3}{2}` the fraction is a factor."""
    start = cursor.at
    top = bottom = ""
    if cursor.accept("\\frac"):
        cursor.split_off_digit()
        top = cursor.take_verbatim()
        cursor.split_off_digit()
        bottom = cursor.take_verbatim()
    elif cursor.peek().after_space and cursor.peek().kind == cursor.peek(2).kind == "number":
        top = cursor.take().text
        bottom = cursor.take().text if cursor.accept("/") else ""
    if top.isdecimal() and bottom.isdecimal() and int(top) < int(bottom):
        return Fraction(int(top), int(bottom))
    cursor.at = start
    return Fraction(0)
