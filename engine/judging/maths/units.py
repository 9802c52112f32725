"""Units, and the other words that stand around a value. They may be left out, but must not disagree."""

import re
from collections.abc import Sequence

from runstone.engine.judging.maths.tokens import Token
from runstone.engine.judging.maths.words import FUNCTIONS

# A unit's first spelling is its name. A longer spelling may also take a plural `s`.
_UNITS = (
    "m meter metre, cm centimeter centimetre, mm millimeter millimetre, km kilometer kilometre, nm "
    "nanometer, in inch inches, ft foot feet, yd yard, mi mile, g gram, kg kilogram, mg milligram, lb lbs "
    "pound, oz ounce, L liter litre, ml milliliter millilitre, gal gallon, s sec second, ms millisecond, "
    "min minute, h hr hrs hour, day, week, month, yr year, dollar usd, cent, rad radian, N newton, J joule, "
    "kj, W watt, kw, V volt, A amp ampere, K kelvin, C celsius coulomb, F fahrenheit farad, T tesla, hz "
    "hertz, khz, mhz, pa pascal, kpa, atm, ev, kev, mev, mol mole, erg, ohm, am, pm, north, south, east, "
    "west, left, right, up upward, down downward, increase, decrease, profit gain, loss, clockwise, "
    "counterclockwise"
)
_NAMES = {
    spelling + plural: spellings[0]
    for spellings in map(str.split, _UNITS.split(","))
    for spelling in spellings
    for plural in (("", "s") if len(spelling) > 2 else ("",))
}
# Right after a number, these are units even with no space before them. `2mg` is likely a product.
_NEVER_PRODUCTS = frozenset({"cm", "mm", "km", "kg", "ft", "am", "pm"})
# Words that change the value or hedge it, so that dropping them would change the answer.
_MEANINGFUL_WORDS = (
    "or and not no never nor but except unless if otherwise maybe perhaps possibly either than "
    "least most over under above below plus minus negative pi half halves third thirds quarter "
    "quarters fourths fifths tenths hundredths dozen factorial root twice infinity wrong incorrect "
    "impossible"
)
_MEANINGFUL = frozenset(_MEANINGFUL_WORDS.split())
_CHANGES_WHAT_FOLLOWS = re.compile(
    r"(?:double|triple|up to|(?:multiple|power|factor|divisor|square|cube|reciprocal|inverse)s? of)$"
)
_VAGUE = frozenset({"unit", "square", "sq", "cubic", "per", "of", "the", "in", "total"})
_CHINESE_UNITS = frozenset("元个米人种天岁次秒倍")
_ENDS_A_VALUE = frozenset({")", "]", "}", "°", "%", "!", "\\pi"})
_ENDS_AN_ITEM = frozenset({",", ";", ")", "]", "}", "\\}", "=", "≈", "or", "and"})
_WITHIN_A_UNIT = frozenset({"/", "*", "-", ".", "\\mu", "\\Omega"})


def without_units(tokens: Sequence[Token], *, bare_letters: bool) -> tuple[list[Token], frozenset[str]]:
    """The other tokens, and the names of the units dropped. With `bare_letters`, `5 m` has a unit."""
    kept: list[Token] = []
    units: set[str] = set()
    at = 0
    while at < len(tokens):
        end = (
            _end_of_unit(tokens, at) if kept and _may_begin_a_unit(kept[-1], tokens, at, bare_letters) else at
        )
        if end > at and (end == len(tokens) or tokens[end].text in _ENDS_AN_ITEM):
            units |= _names_in(tokens[at:end])
        else:
            end = max(end, at + 1)
            kept.extend(tokens[at:end])
        at = end
    return kept, frozenset(units)


def without_label(tokens: list[Token]) -> list[Token]:
    """Drops the words before a value, as in `\\text{Area: } 5` and `\\text{about } 5`."""
    at = 0
    while at < len(tokens) and _is_plain_word(tokens[at]) and (at or len(tokens[0].text) > 2):
        at += 1
    if at == len(tokens) or not at:
        return tokens
    if tokens[at].text in (":", "≈"):
        return tokens[at + 1 :]
    label = " ".join(token.text.lower() for token in tokens[:at])
    in_text = tokens[at - 1].kind == "word" and not _CHANGES_WHAT_FOLLOWS.search(label)
    return tokens[at:] if in_text and (tokens[at].kind == "number" or tokens[at].text == "\\frac") else tokens


def changes_the_value(word: str) -> bool:
    return word.lower() in _MEANINGFUL or (f"\\{word}" in FUNCTIONS and _name(word) is None)


def _names_in(unit: Sequence[Token]) -> set[str]:
    """With no known unit among them, other words stand in: `2 real roots` are not `2 complex roots`."""
    words = [token.text for token in unit if token.kind in ("word", "letters")]
    return set(filter(None, map(_name, words))) or {word.lower().removesuffix("s") for word in words} - _VAGUE


def _name(spelling: str) -> str | None:
    return _NAMES.get(spelling if len(spelling) == 1 else spelling.lower())


def _is_plain_word(token: Token) -> bool:
    return token.kind in ("word", "letters") and not changes_the_value(token.text)


def _may_begin_a_unit(before: Token, tokens: Sequence[Token], at: int, bare_letters: bool) -> bool:
    if tokens[at].text in ("(", "\\mu") and at + 1 < len(tokens) and tokens[at + 1].kind == "word":
        at += 1
    token = tokens[at]
    after_a_value = before.kind == "number" or before.text in _ENDS_A_VALUE
    if token.text == "\\Omega":
        return before.kind == "number" and token.after_space
    if token.kind == "word" or not token.text.isascii():
        is_a_unit = len(token.text) > 1 or _name(token.text) is not None or token.text in _CHINESE_UNITS
        return is_a_unit if after_a_value else before.kind == "letters" and _name(token.text) is not None
    if token.kind != "letters" or not after_a_value:
        return False
    if token.text in _NEVER_PRODUCTS or (before.text == "°" and token.text in ("C", "F")):
        return True
    if len(token.text) < 3:
        is_set_apart = token.after_space and before.kind == "number" and _name(token.text) is not None
        return is_set_apart and (bare_letters or (len(token.text) == 2 and token.text != "mg"))
    # `2 abcd` and `2 mghR` are products.
    is_a_word = len(token.text) > 3 and token.text.islower() and list(token.text) != sorted(token.text)
    is_a_word |= any(later.kind == "letters" and len(later.text) > 3 for later in tokens[at + 1 : at + 2])
    return token.after_space and (is_a_word or _name(token.text) is not None)


def _end_of_unit(tokens: Sequence[Token], start: int) -> int:
    at = end = start
    awaited: list[str] = []
    while at < len(tokens):
        token = tokens[at]
        if token.text == "^":
            at += 3 if at + 1 < len(tokens) and tokens[at + 1].text == "-" else 2
            if at <= len(tokens) and tokens[at - 1].text == "{":
                awaited.append("}")
        elif token.text == "(":
            awaited.append(")")
            at += 1
        elif awaited and token.text == awaited[-1]:
            awaited.pop()
            at += 1
        elif _is_part_of_a_unit(token) or (awaited[-1:] == ["}"] and token.kind == "number"):
            at += 1
        else:
            break
        if not awaited:
            end = min(at, len(tokens))
    return end


def _is_part_of_a_unit(token: Token) -> bool:
    if token.kind == "letters" and len(token.text) == 1:
        return _name(token.text) is not None
    return _is_plain_word(token) or token.text in _WITHIN_A_UNIT
