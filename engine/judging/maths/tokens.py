"""From text to tokens."""

import re
from typing import Literal, NamedTuple

# `letters` stand in the maths and `word` in `\text{}`. `letter` and `prose` are single letters of those.
TokenKind = Literal["number", "letters", "word", "letter", "prose", "sign", "end"]

_TOKEN = re.compile(
    r"""(?P<space>\s*+)(?:
        (?P<number>(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?)
      | (?P<letters>[^\W\d_]++)
      | (?P<text>\\text\s*+\{)
      | (?P<sign>\\(?:begin|end|mathbb)\s*+\{[a-zA-Z]*+\}|\\[a-zA-Z]++|\\.|.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_GROUPED_NUMBER = re.compile(r"(?<![0-9.])(?<![0-9],)[1-9][0-9]{0,2}(?:,[0-9]{3})++(?!,?[0-9])")


class Token(NamedTuple):
    kind: TokenKind
    text: str
    after_space: bool = False


def tokens_of(text: str) -> list[Token]:
    tokens = []
    # For each open brace, whether it began a `\text`. Those braces group nothing, and are left out.
    braces: list[bool] = []
    began_text = False
    for found in _TOKEN.finditer(text.rstrip()):
        after_space = bool(found["space"]) or began_text
        began_text = bool(found["text"])
        if began_text:
            braces.append(True)
        elif found["number"]:
            tokens.append(Token("number", found["number"], after_space))
        elif found["letters"]:
            tokens.append(Token("word" if True in braces else "letters", found["letters"], after_space))
        else:
            sign = found["sign"].replace(" ", "")
            if sign == "{":
                braces.append(False)
            if not (sign == "}" and braces and braces.pop()):
                tokens.append(Token("sign", sign, after_space))
    return tokens[:-1] if tokens and tokens[-1].text == "." else tokens


def without_thousands_commas(text: str) -> str:
    """`1,200` becomes `1200`. A pair in brackets, as `(1,200)` is, stays a pair."""

    def joined(number: re.Match[str]) -> str:
        enclosed = text.endswith(("(", "[", "\\{", "(-", "[-"), 0, number.start()) and text.startswith(
            (")", "]", "\\}"), number.end()
        )
        return number[0] if enclosed and ",0" not in number[0] else number[0].replace(",", "")

    return _GROUPED_NUMBER.sub(joined, text)
