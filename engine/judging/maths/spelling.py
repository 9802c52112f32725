"""One spelling for the many ways of typing the same maths: LaTeX's synonyms, Unicode and plain text."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau "
    "upsilon phi chi psi omega"
)
GREEK = {
    f"\\{spell(name)}": spell(letter)
    for name, letter in zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξοπρστυφχψω", strict=True)
    for spell in (str.lower, str.capitalize)
}

# Each spelling on the right means what is on the left.
_SYNONYMS = {
    "": r"\left \right \middle \big \Big \bigg \Bigg \bigl \bigr \Bigl \Bigr \biggl \biggr \Biggl \Biggr \! "
    r"\displaystyle \textstyle \limits \( \) \[ \] $ \$ € £ ¥ ₹ \euro \pounds \boxed \fbox \mathbf \mathit "
    r"\boldsymbol \bm \bf \rm \mathsf \mathcal \underline \angle ∠ \large \Large \LARGE \huge \Huge",
    " ": r"\, \; \: \quad \qquad \enspace \thinspace ~",
    "\\text": r"\textbf \textit \textrm \textsf \texttt \textnormal \mathrm \mbox \operatorname",
    "\\frac": r"\dfrac \tfrac \cfrac \nicefrac",
    "\\binom": r"\dbinom \tbinom",
    "\\sqrt": "√",
    "\\sqrt[3]": "∛",
    "\\overline": r"\bar",
    "*": r"\cdot \times \ast × · ⋅ ∙ ∗",
    "/": r"\div ÷ ∕ ⁄",
    "-": "− – ‑ ‐ —",
    "±": r"\pm",
    "∓": r"\mp",
    "%": r"\%",
    "°": r"\circ \degree \textdegree º ∘",
    "<": r"\lt",
    ">": r"\gt",
    "≤": r"\le \leq \leqslant \leqq ⩽",
    "≥": r"\ge \geq \geqslant \geqq ⩾",
    "≠": r"\ne \neq",
    "=": r"\equiv ≡",
    "≈": r"\approx \simeq",
    "∈": r"\in",
    "∪": r"\cup \bigcup",
    "∖": r"\setminus \backslash \smallsetminus",
    "|": r"\vert \lvert \rvert \mid ∣ \| \Vert \lVert \rVert ‖",
    ":": r"\colon ∶",
    "'": r"\prime ′ ’",
    "[": r"\lbrack",
    "]": r"\rbrack",
    "⟨": r"\langle",
    "⟩": r"\rangle",
    "⌊": r"\lfloor",
    "⌋": r"\rfloor",
    "⌈": r"\lceil",
    "⌉": r"\rceil",
    "\\{": r"\lbrace",
    "\\}": r"\rbrace",
    "\\{\\}": r"\emptyset \varnothing ∅",
    "\\infty": "∞",
    "\\mathbb{R}": "ℝ",
    "\\mathbb{Z}": "ℤ",
    "\\epsilon": r"\varepsilon ϵ",
    "\\phi": r"\varphi ϕ",
    "\\theta": r"\vartheta",
    "\\dots": r"\ldots \cdots …",
    "\\text{ or }": r"\lor \vee 或",
    "\\text{ and }": r"\land \wedge 和",
    "\\text{ for all }": r"\forall ∀",
    ",": "、",
    ".": "。",
}
_USUAL = {other: usual for usual, others in _SYNONYMS.items() for other in others.split()}
_USUAL |= {letter: command for command, letter in GREEK.items()} | {"\\ ": " "}

_UNIT_OF_SPELLING = re.compile(r"\\[a-zA-Z]++|\\.|[$~]|[^\x00-\x7f]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ]++")
_SUBSCRIPT = re.compile("[₀-₉ₙ]++")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
# A comma or space that is marked as part of the number. A bare comma may also separate two numbers.
_THOUSANDS_MARK = re.compile(
    r"(?<=[0-9])(?:,\\! *+|\{,\} *+|\\,|\\ |[ \u00a0\u2009\u202f])(?=[0-9]{3}(?![0-9/]))"
)
_UNIT_SET_APART = re.compile(r"(?:\\[,; ]|~) *+([ms])(?=(?:/s)?(?:\^\{?[23]\}?)?\$?$)")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\^ *+(?:°|\{ *+° *+\})", "°"),
        (r"\^ *+\{ *+('++) *+\}|\^ *+(')", r"\1\2"),
        (r"\{ *+\}(?= *+[°^])", ""),
        (r"\\(?:text)?color *+\{\w++\}", ""),
        (r"(?<=[a-zA-Z])\^(?:\*|\{\*\})", "_*"),
        (r"= *+([0-9]++\.[0-9]++) *+(?:\\dots|\.\.\.) *+$", r"≈\1"),
        (r"& *+=", "="),
        (r"\*\*", "^"),
        (r"\+/-", "±"),
        (
            r"(?<=[0-9])(?:\^\{?\\text *+\{ *+TH *+\}\}?|\^\{TH\}|TH\b)".replace("TH", "(?:st|nd|rd|th)"),
            "",
        ),
        (r"(?<=[0-9])\.(?=[/*])", ""),
        ("<=", "≤"),
        (">=", "≥"),
        (r"\\not *+=", "≠"),
        (r"\\\\\[[0-9.]++ ?[a-z]{2}\]", r"\\\\"),
        (r"\b(?:np|math)\.(?=[a-z])", ""),
        (r"(?i)\b([ap])\. ?m\b\.?", r"\1m"),
        (r"\bC_(\{\w++\}|\w)(?<![_{][0-2]\})(?<!_[0-2])\^(\{\w++\}|\w)", r"\\binom\1\2"),
        (r"(?<=[)\]]) *+U *+(?=[(\[])", "∪"),
    )
]


def respelled(latex: str) -> str:
    text = _UNIT_SET_APART.sub(r"\\text{\1}", _THOUSANDS_MARK.sub("", latex))
    if not text.isascii():
        text = _SUPERSCRIPT.sub(lambda found: f"^{{{_plain(found[0])}}}", text)
        text = _SUBSCRIPT.sub(lambda found: f"_{{{_plain(found[0])}}}", text)
        text = _VULGAR_FRACTION.sub(
            lambda found: "\\frac{{{}}}{{{}}}".format(*_plain(found[0]).split("⁄")), text
        )
    text = _UNIT_OF_SPELLING.sub(_usual, text.replace("\\left.", "").replace("\\right.", ""))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _usual(found: re.Match[str]) -> str:
    spelling = found[0] if found[0] in _USUAL else _plain(found[0])
    usual = _USUAL.get(spelling, spelling)
    # Otherwise `πr` or `\pi\!r` would run together as the one command `\pir`.
    return f"{usual} " if usual.startswith("\\") and usual[-1].isalpha() else usual


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)
