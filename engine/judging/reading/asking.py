"""What a question asks for, by which a reader tells the answer from the working around it."""

import re

from runstone.engine.judging.reading.sentences import sentences

_TAIL_CHARACTERS = 1_000
_ASKS = re.compile(r"\b(?:how|what|which)\b.*", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"[a-z]{3,}")
_EMPTY_WORDS = (
    "how what which many much does did will would can was were are the his her their its she they you "
    "and for that this there with per each every dollars money"
)
_EMPTY = frozenset(_EMPTY_WORDS.split())
_SAME = {"has": "have", "had": "have", "made": "make", "earn": "make", "earns": "make", "daily": "day"}
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


def request_in(question: str) -> str:
    """The "how many are left?" of its last question, or else its last sentence."""
    found = sentences(question[-_TAIL_CHARACTERS:]) or [""]
    last = next((each for each in reversed(found) if each.endswith("?")), found[-1])
    return asks[0] if (asks := _ASKS.search(last)) else last


def stems(text: str) -> set[str]:
    """Of the words that carry its meaning."""
    words = _WORD.findall(text.lower())
    return {_ENDING.sub("", _SAME.get(word, word)) for word in words if word not in _EMPTY}


def echo(text: str, question: str) -> float:
    """The share of the request's words that the text repeats. One word alone tells nothing."""
    wanted = stems(request_in(question))
    return len(wanted & stems(text)) / len(wanted) if len(wanted) > 1 else 0
