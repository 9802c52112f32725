"""What the words in an answer mean."""

import re
from collections.abc import Iterator, Sequence

from runstone.engine.judging.maths.tokens import Token, tokens_of

_FUNCTION_NAMES = (
    "sin cos tan cot sec csc arcsin arccos arctan arccot sinh cosh tanh coth exp ln log lg abs floor ceil "
    "max min"
)
FUNCTIONS = frozenset(f"\\{name}" for name in _FUNCTION_NAMES.split())

_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
_QUADRANTS = {"first": "I", "second": "II", "third": "III", "fourth": "IV"}
_MEANINGS = {
    "percent": "%",
    "degree": "°",
    "degrees": "°",
    "deg": "°",
    "hundred": "*100",
    "thousand": "*1000",
    "million": "*1e6",
    "billion": "*1e9",
    "trillion": "*1e12",
    "infinity": "\\infty",
    "inf": "\\infty",
    "pi": "\\pi",
    "sqrt": "\\sqrt",
    "asin": "\\arcsin",
    "acos": "\\arccos",
    "atan": "\\arctan",
}
# Only straight after a number: in "5 cm squared" it belongs to the unit.
_POWERS = {"squared": "^2", "cubed": "^3"}
_PHRASES = [
    (re.compile(pattern, re.IGNORECASE), tokens_of(meaning))
    for pattern, meaning in (
        (r"no (?:real )?(?:solution|root)s?|(?:the )?empty set|none", "\\{\\}"),
        (r"all (?:the )?real(?:s| numbers)", "\\mathbb{R}"),
        *_NUMBER_WORDS.items(),
        *(
            (rf"(?:the )?(?:quadrant (?:{roman}|{number})|{ordinal}(?: quadrant)?)", roman)
            for number, (ordinal, roman) in enumerate(_QUADRANTS.items(), 1)
        ),
    )
]


def with_words_read(tokens: list[Token]) -> list[Token]:
    """Words that stand for a sign or a value become that, and a closing "for all x" is dropped."""
    whole = " ".join(token.text for token in tokens)
    for phrase, meaning in _PHRASES:
        if phrase.fullmatch(whole):
            return meaning
    read: list[Token] = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if read and token.text == "for" and following and following.text in ("all", "every", "any"):
            break
        if token.text in _POWERS and read and read[-1].kind == "number":
            read += tokens_of(_POWERS[token.text])
        elif token.kind != "sign" and token.text.lower() in _MEANINGS:
            read += tokens_of(_MEANINGS[token.text.lower()])
        else:
            read.append(token)
    return read


def letter_by_letter(tokens: Sequence[Token]) -> Iterator[Token]:
    """The parser's tokens: every word that is no function and no conjunction is split into its letters."""
    for token in tokens:
        if token.kind not in ("letters", "word"):
            yield token
        elif token.text in ("or", "and"):
            yield Token("sign", token.text)
        elif f"\\{token.text}" in FUNCTIONS:
            yield Token("sign", f"\\{token.text}")
        else:
            is_prose = token.kind == "word" or token.text.lower() == "no"
            for place, letter in enumerate(token.text):
                yield Token("prose" if is_prose else "letter", letter, token.after_space and not place)
