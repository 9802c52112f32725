"""Whole numbers written in English words."""

import re

from runstone.engine.judging.reading.notation import SCALES

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}

_UNITS = "|".join(_SMALL.split()[1:10])
_UNDER_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_UNITS})\b)?|{_SMALL.replace(' ', '|')})\b"
_SPELLED = re.compile(
    rf"\b(?:{_UNDER_100}|a(?= (?:{'|'.join(SCALES)})))"
    rf"(?: (?:{'|'.join(SCALES)})\b(?:,? (?:and )?{_UNDER_100})?){{0,8}}+"
    r"(?P<part>[- ](?:hal(?:f|ves)|(?:third|quarter|[a-z]+th)s?\b|point\b|dozen|and a (?:half|quarter)))?",
    re.IGNORECASE | re.ASCII,
)
# As in "no one", "this one" and "one of them".
_PRONOUN = re.compile(
    r"\b(?:no|the|this|that|each|which|any|every) one\b|\bone (?:of|another|can|might)\b", re.I
)


def with_digits(text: str) -> str:
    """A spelled fraction stays as it is, so that "two thirds" is never taken for 2."""
    return _SPELLED.sub(_digits, _PRONOUN.sub("it", text))


def _digits(spelled: re.Match[str]) -> str:
    if spelled["part"] and not spelled["part"].lower().endswith(("month", "months", "and a half")):
        return spelled[0]
    total = group = 0
    for word in re.findall("[a-z]+", spelled[0].removesuffix(spelled["part"] or "").lower()):
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * 10 ** SCALES[word], 0
        else:
            group += _VALUES.get(word, word == "a")
    return f"{total + group}{spelled['part'] or ''}"
