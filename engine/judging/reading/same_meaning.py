"""Short answers that are written differently and can only mean the same. Each takes normalised text."""

import re
import unicodedata

from runstone.engine.judging.reading.asking import asks_for_a_year, request_in, stems
from runstone.engine.judging.reading.number_words import with_digits

_SHORT = 200
_VERDICTS = {"true": "yes", "false": "no", "yep": "yes", "nope": "no", "not really": "no"}
_COMMON_ERA = re.compile(r"(?:ad )?([0-9]{3,4})(?: ad| ce|年)?")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]++")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_ISO_DATE = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})")
_DAY = r"0?([0-9]{1,2})(?:st|nd|rd|th)?"
_DAY_FIRST = re.compile(rf"{_DAY} (?:of )?{_MONTH},?( [0-9]{{4}})?")
_MONTH_FIRST = re.compile(rf"{_MONTH} {_DAY},?( [0-9]{{4}})?")
_ANY_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}+\.?"
# A year, perhaps with its month and day.
DATE = (
    rf"(?:(?:[0-9]{{1,2}}(?:st|nd|rd|th)? )?{_ANY_MONTH}(?: [0-9]{{1,2}}(?:st|nd|rd"
    rf"|th)?\b)?,? )?[0-9]{{3,4}}(?: (?:BCE?|AD|CE)\b)?"
)
_NUMBER = re.compile(r"-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.0)?")
_COUNT = re.compile(r"(-?[0-9][0-9,.]*+)(%|[ -][a-z]{3,}(?: [a-z]{3,}){0,2})")
_CHANGES_A_COUNT = re.compile(
    r"\b(?:hundred|thousand|\w+illion|dozen|hal[fv]|third|quarter|and|not|than|plus)"
)
_ASKS_A_COUNT = re.compile(r"(?i)(?:how (?:many|much|long|far|old|tall|high)|what percent)")
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[a-z])_\{?([0-9]++)\}?", r"\1"),
        (r"^(?:sir|dame) (?=\w++ \w)", ""),
        (r"^mt\.? ", "mount "),
        (r",(?= (?:jr|sr|inc|ltd)$)", ""),
        (r"(?<=[a-z]{2})(?:[-_]|, )(?=[a-z]{2})", " "),
        (r"(?<=\b[a-z]\.) (?=[a-z]\.)", ""),
        (r"(?<=[a-z]{2}) & (?=[a-z]{2})", " and "),
        (r"^€([0-9][0-9,.]*+)$", r"\1 euros"),
        (r"^\$([0-9][0-9,.]*+)$", r"\1 dollars"),
        (r"(?<=[0-9]),(?=[0-9]{3}(?:,[0-9]{3})*+ [a-z]++$)", ""),
    )
]
_PLACE_OR_TIME = re.compile(r"(?:in|at|on) (?:the )?")


def in_one_spelling(text: str) -> str:
    """`three` and `3.0` as `3`, `3rd May` as `may 3`, `] )` as `])`, `true` as `yes`."""
    if len(text) > _SHORT:
        return text
    if text in _VERDICTS:
        return _VERDICTS[text]
    if (digits := with_digits(text)).isdigit():
        return digits
    if year := _COMMON_ERA.fullmatch(text):
        return year[1]
    if _NUMBER.fullmatch(text):
        # 3.0 may be a version, but 3 is then the same one. 3.10 is not 3.1.
        return text.replace(",", "").removesuffix(".0")
    if date := _ISO_DATE.fullmatch(text):
        return f"{_MONTHS[int(date[2]) - 1]} {int(date[3])} {date[1]}"
    if date := _DAY_FIRST.fullmatch(text):
        return f"{date[2]} {date[1]}{date[3] or ''}"
    if date := _MONTH_FIRST.fullmatch(text):
        return f"{date[1]} {date[2]}{date[3] or ''}"
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return text if text.strip("()[]{}<> ") else text.replace(" ", "")


def count_alone(text: str, question: str, *, unit_asked_for: bool = False) -> str | None:
    """The 3 of `3 yards`, if it answers "how many yards", or "how long" about something told in yards.

    With `unit_asked_for`, only the first will do.
    """
    count = _COUNT.fullmatch(with_digits(text)) if len(text) <= _SHORT else None
    if not count or not _ASKS_A_COUNT.match(request := request_in(question)):
        return None
    unit = count[2].replace("%", "percent")
    names_a_unit = request.lower().startswith(("how many", "what percent"))
    if unit_asked_for and (not names_a_unit or " or " in request):
        return None
    source = request if names_a_unit else question
    known = stems(source.lower().replace("percentage", "percent"))
    words = stems(unit)
    return count[1] if words and words <= known and not _CHANGES_A_COUNT.search(unit) else None


def without_accents(text: str) -> str:
    return text if len(text) > _SHORT else _ACCENT.sub("", unicodedata.normalize("NFD", text))


def place_alone(text: str, question: str) -> str | None:
    """The `oslo` of `oslo, norway`, where the question is about Norway and does not offer both."""
    place, _, region = text.partition(", ")
    asked = question.casefold()
    is_named = 3 < len(region) < _SHORT and re.search(rf"\b(?:of|in) (?:the )?{re.escape(region)}\b", asked)
    return place if is_named and place not in asked else None


def year_alone(text: str, question: str) -> str | None:
    """The `1945` of `may 8, 1945`, where a year was asked for."""
    is_a_date = re.fullmatch(DATE, without_preposition(text)) and asks_for_a_year(question)
    return text.rpartition(" ")[2] if is_a_date else None


def without_preposition(text: str) -> str:
    """Asked where or when, a model says `in the pantry` or `in 1990`."""
    return text[found.end() :] if (found := _PLACE_OR_TIME.match(text)) else text
