"""The ways in which one text can be read. `1,200` is a number or a list, and `5 m` a length or a product."""

import re
from contextlib import suppress
from itertools import accumulate, dropwhile
from typing import NamedTuple

from runstone.engine.judging.maths.spelling import respelled
from runstone.engine.judging.maths.structures import parse_answer
from runstone.engine.judging.maths.syntax import Expression, Symbol, Unreadable
from runstone.engine.judging.maths.tokens import Token, tokens_of, without_thousands_commas
from runstone.engine.judging.maths.units import changes_the_value, without_label, without_units
from runstone.engine.judging.maths.words import letter_by_letter, with_words_read

MAX_CHARACTERS = 2_000

_IN_A_BASE = re.compile(
    r"\(?([0-9][0-9A-F.]*+|[A-F]++[0-9][0-9A-F]*+)\)?(?:_\{?\(?|\(?base)([0-9]{1,2}|b)\)?\}?"
)
_HEXADECIMAL = re.compile(r"[0-9]++[A-F][0-9A-F]*+|[A-F]++[0-9][0-9A-F]*+")
# The parser drops these. Like units, they may be left out and must not disagree.
_QUALIFIERS = {"\\$": "dollar", "€": "euro", "\\mathbb{Z}": "integers", "\\mathbb{N}": "natural numbers"}
_MODULUS = re.compile(r"(?:\\pmod|\((?:\\text *+\{ *+|\\b?)?mod\b[ }]*+) *+\{?(\w++)[})]?$")
_OPTION_LABEL = re.compile(r"\([A-E]\)|[A-E][.:)]")
# What the parser cannot work out, but can only be the name of the value after it.
_QUANTITY_NAME = re.compile(
    r"\\(?:lim|i*int|oint|sum|prod|det|gcd|dim|deg|sup|inf|Pr|mathbb\{[EP]\}|triangle|(?:max|min)(?!\())"
    r"|\\frac\{d\}\{d[a-z]\}.|(?:P|E|Var|lcm|gcd)[(\[].{2,}[)\]]$|[fgh]\^\{-1\}\(|[fgh]\([fgh][(^]|\([fgh]°[fgh]\)"
)
_OPENS_A_GLOSS = re.compile(
    r"a(?:bout|pprox\w*|ttained|chieved|t|s)|when|where|which|with|since|because|the|that|exact\w*|double"
)
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Form(NamedTuple):
    """A base, as in `52_8`, counts as a unit: it may be left out, and the digits must be the same."""

    node: Expression
    units: frozenset[str] = frozenset()


def spelling_of(latex: str) -> list[str]:
    """Equal for two texts that differ only in spacing, fonts and synonyms."""
    return [token.text for token in letter_by_letter(tokens_of(respelled(latex)))]


def forms_of(latex: str, *, from_a_model: bool) -> list[Form]:
    """None at all for what is not maths. A model may also put a label before its value."""
    text = respelled(latex)
    qualifiers = {name for mark, name in _QUALIFIERS.items() if mark in latex}
    if modulus := _MODULUS.search(text):
        text = text[: modulus.start()]
        qualifiers.add(f"modulo {modulus[1]}")
    forms: list[Form] = []
    for variant in _variants(text):
        tokens = with_words_read(tokens_of(variant))
        forms += _in_a_base(tokens)
        choices = [tokens]
        if from_a_model:
            bare = _without_gloss(_without_quantity_name(tokens))
            choices += [bare, *_without_labels(bare)]
        for place, choice in enumerate(choices):
            if choice not in choices[:place]:
                forms += _with_and_without_units(choice, from_a_model)
    return [Form(form.node, form.units | qualifiers) for form in forms]


def _variants(text: str) -> list[str]:
    variants = [without_thousands_commas(text)]
    # No list holds `000`, so `1,000` can only be a number.
    if not re.search(",0[0-9]{2}", text):
        variants.append(text)
    # `2e-1` is 0.2 in physics, and has Euler's number in calculus.
    variants.append(re.sub(r"(?<=[0-9])e(?=[-+][0-9])", " e", variants[0]))
    return list(dict.fromkeys(variants))


def _with_and_without_units(tokens: list[Token], from_a_model: bool) -> list[Form]:
    forms = []
    bare, units = without_units(tokens, bare_letters=from_a_model)
    for kept, dropped in [(tokens, units)] if bare == tokens else [(bare, units), (tokens, frozenset())]:
        with suppress(Unreadable):
            forms.append(Form(parse_answer(letter_by_letter(kept), from_a_model=from_a_model), dropped))
    return forms


def _in_a_base(tokens: list[Token]) -> list[Form]:
    text = "".join(token.text for token in tokens)
    if numeral := _IN_A_BASE.fullmatch(text):
        digits, units = numeral[1], frozenset({f"base {numeral[2]}"})
    elif _HEXADECIMAL.fullmatch(text):
        digits, units = text, frozenset()
    else:
        return []
    with suppress(Unreadable):
        if digits.replace(".", "").isdigit():
            return [Form(parse_answer(tokens_of(digits)), units)]
    return [Form(Symbol(digits), units)]


def _outside_brackets(tokens: list[Token]) -> list[int]:
    """The places of the tokens that no bracket encloses."""
    depths = accumulate((_BRACKETS.get(token.text, 0) for token in tokens), initial=0)
    return [at for at, depth in zip(range(len(tokens)), depths, strict=False) if not depth]


def _without_quantity_name(tokens: list[Token]) -> list[Token]:
    """The 5 of `\\lim_{x \\to 0} f(x) = 5`."""
    for at in _outside_brackets(tokens):
        if tokens[at].text in (",", "or", "and", "<", ">", "≤", "≥", "≠"):
            break
        if tokens[at].text == "=":
            is_a_name = _QUANTITY_NAME.match("".join(token.text for token in tokens[:at]))
            return tokens[at + 1 :] if is_a_name else tokens
    return tokens


def _without_gloss(tokens: list[Token]) -> list[Token]:
    """Less a closing `(attained at x = 2)`. `(≈ 0.5)` and `(50%)` give the value again, and must agree."""
    start = _outside_brackets(tokens)[-1] if tokens and tokens[-1].text == ")" else 0
    gloss = tokens[start + 1 : -1]
    if not (start and gloss and tokens[start].text == "("):
        return tokens
    words = [token.text for token in gloss]
    if words[:4] == ["i", ".", "e", "."] or words[1:] == ["%"]:
        return [*tokens[:start], *tokens_of("or"), *dropwhile(lambda token: token.text in "i.e,", gloss)]
    if words[0] == "≈":
        return [*tokens[:start], *gloss]
    hedges = any(
        word in ("also", "another") or (changes_the_value(word) and word != "root") for word in words
    )
    is_in_words = gloss[0].kind == "word" or len(words[0]) > 2
    return tokens[:start] if is_in_words and _OPENS_A_GLOSS.fullmatch(words[0]) and not hedges else tokens


def _without_labels(tokens: list[Token]) -> list[list[Token]]:
    names_a_point = len(tokens) > 5 and tokens[0].text.isupper() and tokens[1].text == "("
    if names_a_point and any(token.text == "," for token in tokens):
        return [tokens[1:]]
    return [without_label(tokens), *_option_and_value(tokens)]


def _option_and_value(tokens: list[Token]) -> list[list[Token]]:
    """`\\textbf{(C) } 12` answers with both the letter and the number."""
    for length in (3, 2):
        label, value = tokens[:length], tokens[length:]
        if value and _OPTION_LABEL.fullmatch("".join(token.text for token in label)):
            names_another = any(token.text in ("or", "and", ",", *"ABCDE") for token in value[:2])
            is_hedged = names_another or any(token.text == "or" for token in value)
            return [] if is_hedged else [[label[-2]], value]
    return []
