"""What a question asks for, by which a reader tells the answer from the working around it."""

import re
from functools import lru_cache

from runstone.engine.judging.reading.sentences import sentences

_TAIL_CHARACTERS = 1_000
_ASKS = re.compile(r"\b(?:how|what|which)\b.*", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"[a-z]{3,}")
_EMPTY_WORDS = (
    "how what which many much does did will would can was were are the his her their its she they you "
    "and for that this there with per each every them him dollars money"
)
_EMPTY = frozenset(_EMPTY_WORDS.split())
_SAME = {"has": "have", "had": "have", "made": "make", "earn": "make", "earns": "make", "daily": "day"}
_SAME |= {"used": "use", "spoken": "speak", "wrote": "write", "written": "write", "fell": "fall"}
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")
_PERCENT = r"%|per ?cent|porcent|pourcent|prozent|процент|百分"
_MAY_BE_A_PERCENTAGE = re.compile(
    rf"(?i){_PERCENT}|率|\b(?:rate|chance|probab|likel|odds|efficien|interest|discount|yield|margin|return"
    r"|error|concentrat|abundan|humid|share|proportion|grade|score|[id][ne]crease|change|growth|out of)"
)
_UNMARKED_FORMULA = re.compile(r"\b(?=(?:[Ff]ind|is|of|[Cc]ompute|[Ee]valuate) ([^$,?.\n]{1,40}+))")
_MOST_FORMULAS = 6

MARKED_MATHS = re.compile(
    r"\$\$([^$]++)\$\$|(?<!\\)\$((?:\\\$|[^$])++)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL
)


@lru_cache(maxsize=16)
def last_question_in(question: str) -> str:
    """Or else its last sentence."""
    found = sentences(question[-_TAIL_CHARACTERS:]) or [""]
    return next((each for each in reversed(found) if each.endswith("?")), found[-1])


def request_in(question: str) -> str:
    """The "how many are left?" of its last question."""
    last = last_question_in(question)
    return asks[0] if (asks := _ASKS.search(last)) else last


def stems(text: str) -> set[str]:
    """Of the words that carry its meaning."""
    words = _WORD.findall(text.lower())
    return {_ENDING.sub("", _SAME.get(word, word)) for word in words if word not in _EMPTY}


def echo(text: str, question: str) -> float:
    """The share of the request's words that the text repeats. One word alone tells nothing."""
    wanted = stems(request_in(question))
    return len(wanted & stems(text)) / len(wanted) if len(wanted) > 1 else 0


def is_the_questions_own(negation: re.Match[str], question: str) -> bool:
    """Whether a "not" and the words after it only repeat the request, as in "Which is not a fish?"."""
    words = re.match(r"not (?:an? |the )?\w++", negation.string[negation.start() :].casefold())
    return words is not None and words[0] in request_in(question).casefold()


def asks_for_a_percentage(question: str) -> bool:
    return re.search(f"(?i){_PERCENT}", request_in(question)) is not None


def asks_for_a_year(question: str) -> bool:
    return re.match(r"(?i)(?:what|which) year\b", request_in(question)) is not None


def rules_out_a_percentage(question: str) -> bool:
    """Whether it is about nothing that is told in percent, so that `5%` can only be 0.05."""
    return len(question.split(maxsplit=2)) > 2 and not _MAY_BE_A_PERCENTAGE.search(question)


def formulas_asked_about(question: str) -> list[str]:
    """The last few that are no equation: the `2x` of "If 4x = 8, what is 2x?" and of "Find $2x = $ ___"."""
    tail = question[-_TAIL_CHARACTERS:]
    formulas = [*_UNMARKED_FORMULA.findall(tail), *formulas_in(tail)]
    bare = (formula.rstrip(" =?._") for formula in formulas)
    return [formula for formula in bare if "=" not in formula and len(formula) <= 200][-_MOST_FORMULAS:]


def formulas_in(text: str) -> list[str]:
    return ["".join(span) for span in MARKED_MATHS.findall(text)]
