"""How numbers are written: from LaTeX, Markdown and Unicode to one plain spelling, and then to a value."""

import re
import unicodedata
from decimal import Decimal

from runstone.engine.judging.tolerance import ARITHMETIC

SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_POWERS = {**SCALES, "万": 4, "亿": 8}

_DIGITS = (
    r"(?:[0-9]{1,3}(?:(?:,[0-9]{3})++|(?:,[0-9]{2}){1,9},[0-9]{3}|(?: [0-9]{3})++(?!/))(?![0-9])|[0-9]++)"
)
_DECIMAL = rf"(?:{_DIGITS}(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++)"
# The parts of one number, which `value_of` reads and `numbers.py` finds in prose.
NUMBER = (
    rf"(?:(?P<hour>[0-9]{{1,2}}):00(?![0-9:])|(?P<whole>[0-9]++) (?:and )?(?=[0-9]++/[0-9]))?"
    rf"(?(hour)|(?P<value>{_DECIMAL}(?:[eE][-+]?[0-9]{{1,9}}(?![0-9]))?)"
    rf"(?: ?/ ?(?P<divisor>-?{_DECIMAL})"
    r"| ?[×x*] ?10\^(?P<tens>[-+]?[0-9]{1,9}+)|\^(?P<power>-?[0-9]{1,4}+))?)"
    rf"(?: ?(?P<scale>(?ai:{'|'.join(_POWERS)}))(?![a-z])| ?(?P<hundredths>%|¢|(?:per ?cent|cents?)\b))?"
)
_SIGNED = re.compile(rf"(?:(?P<minus>-) ?|\+)?{NUMBER}")

_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁻]++")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_SIGNS = str.maketrans("−–‑⁄·⋅÷", "---/××/")
_COMMANDS = {
    "times": "×", "cdot": "×", "div": "/", "pi": "π", "sqrt": "√", "pm": "±", "mp": "±", "approx": "≈",
    "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "infty": "∞", "ldots": "…",
    "dots": "…", "quad": " ", "qquad": " ", "equiv": "=",
    **dict.fromkeys(("implies", "Rightarrow", "rightarrow", "to", "therefore"), ";"),
    **dict.fromkeys(("left", "right", "displaystyle", "boxed", "euro", "pounds", "degree", "checkmark"), ""),
}  # fmt: skip
_ARGUMENT = r"(?:([0-9])|\{ ?(-?[0-9.,]++) ?\})"
# Each applies only to a text that holds its cue.
_REWRITES = [
    (cue, re.compile(pattern), replacement)
    for cue, pattern, replacement in (
        ("|", r"(?<!\S)\|(?!\S)", ""),
        ("=>", "=>", "="),
        ("(±", r"\((± ?[0-9.]++)\)", r"\1"),
        ("<<", r"<<[^<>\n]*+>>", ""),
        ("*", r"(?<![0-9])\*\*|\*\*(?![0-9])|(?<![\w)* ])\*|(?<= )\*(?=\S)|\*(?![\w( ])", ""),
        ("\\", r"(?<=[0-9])(?:,\\! ?|\\[,;: ])(?=[0-9]{3}(?![0-9]))", ","),
        ("{", r"\{([,.:])\}", r"\1"),
        ("pmod", r"(?<=[0-9]) ?\\pmod ?(?:\{\w++\}|\w++)", ""),
        ("\\", r"\^ ?\{?\\circ\}?|\\!|\\(?=[%$*])", ""),
        ("\\", r"\\(?:text\w*+|mathrm|mbox) ?\{ ?([^\W\d][^{}]*+)\}(?:\^\{?-?[0-9]\}?)?", r" \1 "),
        ("\\", r"\\(?:text\w*+|math\w++|mbox|underline|bm|num) ?\{([^{}]*+)\}", r"\1"),
        ("\\", r"\\[,;: ()\[\]\\]", " "),
        ("frac", rf"\\[dtc]?frac ?{_ARGUMENT} ?{_ARGUMENT}", r" \1\2/\3\4"),
        ("^", r"\^[{(] ?([-+]?[0-9]++) ?[})]", r"^\1"),
        ("^", r"\b([a-zA-Z]{2,}|(?<=[0-9] )m|(?<=[0-9])m|(?<=/)s)\^-?[123](?![0-9])", r"\1"),
        *(
            (letter, rf"(\$[0-9][0-9.,]*+){letter}(?=[.,)]| [a-z(]|$)", rf"\1 {scale}")
            for letter, scale in (("k", "thousand"), ("K", "thousand"), ("M", "million"), ("B", "billion"))
        ),
        ("", r"(?:US|R)?[$€£¥₹`°]|\b(?:USD|Rs\.?) ?(?=[0-9])", ""),
        ("", r"[ \t~]{2,}|[\t~]", " "),
        ("-", r"(?<![\w)%-])(?<![\w)%] )- ?-(?=[0-9])", ""),
        ("half", r"(?<=[0-9]) and a half\b", " 1/2"),
        *(
            (words, rf"(?<=[0-9]) {words} (?=[0-9])", f" {sign} ")
            for words, sign in (("plus", "+"), ("minus", "-"), ("times", "×"), ("divided by", "/"))
        ),
        (", or ", r"(?<=[0-9] [-+×/] )([0-9.]++), or (?=[0-9])", r"\1 = "),
        ("below zero", r"(?<![0-9.-])([0-9.]++)(?: degrees| ?[CF])? below zero", r"-\1"),
        ("tive ", r"(?i)\bnegative (?=[0-9])", "-"),
        ("minus ", r"^minus (?=[0-9])|(?<=is )minus (?=[0-9])", "-"),
    )
]  # fmt: skip
_ENGLISH = re.compile(r"(?i)\b(?:the|what|how|of|and|find)\b")
_CONTINENTAL = re.compile(r"(?i)[¿ß-öø-žа-я]|\b(?:wie|combien|quel(?:le)?|quant[aeio]s?|hoeveel)\b")
_CONTINENTAL_NUMBER = re.compile(
    r"(?<![0-9.,])(?:(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})++|[0-9]++)(?:,|\{,\})(?:[0-9]{1,2}+|[0-9]{4,}+)"
    r"|0,[0-9]{3}|[1-9][0-9]{0,2}(?:(?:\.[0-9]{3}){2,}+|\.[0-9]{2}0))(?![.,]?[0-9])"
)
_TO_A_POINT = str.maketrans(",", ".", ".{}")
_COMMAND = re.compile(r"\\([a-zA-Z]++)")


def plain(text: str) -> str:
    """`$-\\dfrac{3}{4}$`, `**-3/4**` and `-¾` all become `-3/4`, give or take a space."""
    if not text.isascii():
        text = _SUPERSCRIPT.sub(r"^\g<0>", _VULGAR.sub(r" \g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
        text = "".join(str(unicodedata.decimal(character, character)) for character in text)
    for cue, pattern, replacement in _REWRITES:
        if cue in text:
            text = pattern.sub(replacement, text)
    if "\\" in text:
        text = _COMMAND.sub(lambda command: _COMMANDS.get(command[1], command[0]), text)
    return text.strip()


def with_decimal_points(reply: str, question: str) -> str:
    """`1.200,5` as `1200.5`, if the question is in a language that writes so. `1,234` and `1.234` stay."""
    if " the " in question or _ENGLISH.search(asked := question[-300:]) or not _CONTINENTAL.search(asked):
        return reply
    return _CONTINENTAL_NUMBER.sub(lambda found: found[0].translate(_TO_A_POINT), reply)


def value_of(spelling: str) -> tuple[Decimal, Decimal] | None:
    """A plain number's value without and with its scale: `25%` is 25 or 0.25. None for any other text."""
    if spelling.isascii() and spelling.isdecimal():
        return (whole := Decimal(spelling)), whole
    parts = _SIGNED.fullmatch(spelling)
    if parts is None:
        return None
    value = _decimal(parts["hour"] or parts["value"])
    if parts["divisor"]:
        value = ARITHMETIC.divide(value, _decimal(parts["divisor"]))
    elif parts["tens"]:
        value = ARITHMETIC.scaleb(value, int(parts["tens"]))
    elif parts["power"]:
        value = ARITHMETIC.power(value, int(parts["power"]))
    if parts["whole"]:
        value = ARITHMETIC.add(value, _decimal(parts["whole"]))
    if not value.is_finite():
        return None
    if parts["minus"]:
        value = value.copy_negate()
    if parts["scale"]:
        return value, ARITHMETIC.scaleb(value, _POWERS[parts["scale"].lower()])
    # Whether `100%` means 1 or a wrong 100 cannot be told, so only a part of a whole is scaled.
    return value, ARITHMETIC.scaleb(value, -2) if parts["hundredths"] and value.copy_abs() < 100 else value


def is_same_number(one: str, other: str) -> bool:
    """As `0.24` and `24%` are."""
    return one == other or bool({*(value_of(one) or ())} & {*(value_of(other) or ())})


def _decimal(digits: str) -> Decimal:
    return Decimal(digits.replace(",", "").replace(" ", ""))
