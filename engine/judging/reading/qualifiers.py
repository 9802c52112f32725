"""Words around a number that make it a bound, another amount, or an amount in another unit."""

import re

from runstone.engine.judging.reading.asking import asks_for_a_percentage, request_in

_QUESTION_CHARACTERS = 400
_NEARBY = 40


class _Bound:
    """The words before or after a number that make it one, and those that ask for such a bound."""

    def __init__(self, sign: str, before: str, after: str, asked_by: str) -> None:
        self.sign = sign
        self.before = re.compile(rf"(?i)(?:{before}) $")
        self.after = re.compile(rf"(?:(?: [a-z]++)?,? \(?(?:{after})\)?)(?=[.,;!]|$| [a-z])(?! than)")
        self.asked_by = re.compile(rf"(?i)\b(?:{asked_by})")


_BOUNDS = (
    _Bound(
        "≥",
        r"\bat least|\bno (?:less|fewer) than|\ba minimum of|\bupwards of"
        r"|(?<!left )(?<!spread )(?<!split )(?<!divided )\bover|(?:^|\b(?:is|are|be) )above",
        r"or (?:more|higher|above|greater|over)|and (?:up|above|a bit)(?=\W*+$)|at least(?=\W*+$)",
        r"minim|least|(?:few|small|low|short|earli)est|need|must|requir|should|enough|ha(?:ve|s) to|until"
        r"|(?:well|just|little) over|over (?:twice|how)",
    ),
    _Bound(
        "≤",
        r"\bat most|\bno more than|\ba maximum of|\bunder|(?:^|\b(?:is|are|be) )(?:below|up to)",
        r"or (?:less|fewer|lower|below|under)|at most(?=\W*+$)",
        r"maxim|most\b|(?:great|larg|bigg|high|long|lat)est|can\b|could|able|fits?\b|afford|up to|limit",
    ),
)
_PARTS = re.compile(r" (dozen|halves|thirds|fourths|fifths|tenths|hundredths)\b")
_APIECE = re.compile(r"(?: [a-z]++)? (?:each|apiece|per (?:person|item|piece|unit))(?=[.,;!]|$)")
_THE_WHOLE = re.compile(
    r"(?i)\b(?:total|altogether|in all|combined|for (?:them|all|both)|(?:does|did) \w++ (?:pay|spend)\?)"
)
_A_SHARE = re.compile(r"(?i)\b(?:each|every\w*+|per|apiece|an?|one|single|average)\b")
_LOSS = re.compile(r"\b(?:loss of|loses|lost) $")

_MEASURES = (
    "second minute hour day week month year",
    "inch foot yard mile millimeter centimeter meter kilometer",
    "ounce pound ton gram kilogram",
    "cup pint quart gallon milliliter liter",
)
_MEASURE_OF = {unit: measure for measure in _MEASURES for unit in measure.split()}
_UNIT = rf"(?:{'|'.join(_MEASURE_OF)}|feet)"
_A_UNIT = re.compile(rf" ({_UNIT})(?:e?s|(?<=feet))\b")
_ASKED_UNIT = re.compile(rf"(?i)\b(?:how many(?: more| total)?|in) ({_UNIT})(?:e?s|(?<=feet))\b")
_AMOUNT = rf"(?<![0-9.,/])[0-9][0-9.,/]{{0,30}}(?<![.,])(?: ({_UNIT})(?:e?s)?)"
_CONVERSION = re.compile(
    rf"{_AMOUNT}(?P<link>,? (?:=|or|i\.e\.,?|which is|that is,?) | \((?:or )?)(?:about )?{_AMOUNT}"
    r"(?P<smaller>(?: and)? [0-9]++ [a-z]++)?\)?\.?$"
)
_AS_A_SHARE = re.compile(r"(?<![%0-9.])[0-9.]++(?: [a-z]++){0,2}(, or (?:about )?)[0-9.]++%")


def qualified(spelling: str, text: str, start: int, end: int, question: str) -> str:
    """`≥18` for "at least 18", unless a least amount was wanted. Such a spelling equals no number."""
    asked, near = question[-_QUESTION_CHARACTERS:], max(0, start - _NEARBY)
    follows_a_word = text[max(0, start - 2) : start].strip().isalpha()
    for bound in _BOUNDS:
        is_a_bound = follows_a_word and bound.before.search(text, near, start)
        is_a_bound = is_a_bound or bound.after.match(text, end)
        if is_a_bound and not bound.asked_by.search(f"{asked} {_without_bound(bound, text[:start])}"):
            return bound.sign + spelling
    if text[end:].rstrip(".") == "+":
        return f"{spelling}+"
    if (part := _PARTS.match(text, end)) and part[1][:4] not in question:
        return spelling + part[0]
    if (unit := _A_UNIT.match(text, end)) and _is_another_unit(_singular(unit[1]), question):
        return spelling + unit[0]
    if (each := _APIECE.match(text, end)) and _asks_for_the_whole(request_in(question)):
        return spelling + each[0]
    if _LOSS.search(text, near, start) and "profit" in request_in(question) and " los" not in asked:
        return spelling if spelling.startswith("-") else f"-{spelling}"
    return spelling


def in_the_unit_asked_for(text: str, question: str) -> str:
    """Of "1.5 hours (90 minutes)" or "12 hens, or 60%", the side that answers the question."""
    if "%" in text and (share := _AS_A_SHARE.search(text)):
        return text[share.end(1) :] if asks_for_a_percentage(question) else text[: share.start(1)]
    if not _A_UNIT.search(text) or not (both := _CONVERSION.search(text)):
        return text
    first, second, wanted = _singular(both[1]), _singular(both[3]), _asked_unit(question)
    if wanted == first and (first != second or both["smaller"]):
        return text[: both.start("link")]
    return text[both.end("link") :].rstrip(").") if wanted == second != first else text


def _asks_for_the_whole(request: str) -> bool:
    return bool(_THE_WHOLE.search(request)) and not _A_SHARE.search(request)


def _without_bound(bound: _Bound, lead: str) -> str:
    """The "she needs" of "she needs at least", which also tells that a least amount is the point."""
    return " ".join(bound.before.sub("", lead[-_NEARBY:]).split()[-3:])


def _asked_unit(question: str) -> str | None:
    units = {_singular(unit) for unit in _ASKED_UNIT.findall(request_in(question))}
    return units.pop() if len(units) == 1 else None


def _is_another_unit(unit: str, question: str) -> bool:
    wanted = _asked_unit(question)
    return wanted is not None and wanted != unit and _MEASURE_OF[wanted] == _MEASURE_OF[unit]


def _singular(unit: str) -> str:
    return unit.lower().replace("feet", "foot")
