"""Which of the numbers in one sentence is the one that it states."""

import re
from collections.abc import Callable
from itertools import pairwise

from runstone.engine.judging.candidate import NoAnswer
from runstone.engine.judging.reading.asking import asks_for_a_year, echo, request_in, stems
from runstone.engine.judging.reading.declared import require_one
from runstone.engine.judging.reading.notation import NUMBER, is_same_number, plain, value_of
from runstone.engine.judging.reading.qualifiers import in_the_unit_asked_for, qualified
from runstone.engine.judging.reading.sentences import bold_parts
from runstone.engine.judging.reading.subjects import about_what_was_asked

_NUMBER = re.sub(r"\(\?P<\w+>", "(?:", NUMBER.replace("(?(hour)|", "(?:(?<=:00)|"))
_FUNCTION = r"(?:\\[a-zA-Z]++|\b(?:sqrt|log|ln|sin|cos|tan|exp)(?![a-z]))"
_SYMBOL = rf"(?:[π∞]|\bpi\b|{_FUNCTION}|(?<![A-Za-z'’])[A-Za-z](?![A-Za-z'’]))"
# A letter after a number is a variable, unless it is a common unit's.
_FACTOR = (
    rf"(?: ?(?:[π√]|pi\b|{_FUNCTION})|[a-fijknp-rt-z](?![A-Za-z])|!(?!$| [A-Z])|…|\.(?=\\)"
    r"| [b-dnp-rtxyzT](?![\w'’.]| ?[0-9(])| (?:squared|cubed|factorial)\b)"
)
_PREFIX = rf"(?:[(\[{{√⌊⌈|] ?-?|{_FUNCTION} |(?:square |cube )?root (?:of )?)"
_TERM = rf"{_PREFIX}{{0,8}}(?:{_NUMBER}|{_SYMBOL}[0-9]*+)(?:{_FACTOR}[0-9]*+| ?[)\]}}⌋⌉|]|_\{{?\w++)*+"
_OPERATOR = r"(?: ?[-+×*/^±<>≤≥≠] ?-?|(?<=[0-9])(?: x |:)(?=[0-9])|(?<=[0-9)}])\.?(?=[0-9])|(?=[({√]))"
_QUANTITY = re.compile(
    rf"(?:(?:^|(?<=[=≈] )|(?<=[=≈])|(?<=is ))- |(?<![\w)%-])[-+]|[±<>≤≥≠] ?)?{_TERM}(?:{_OPERATOR}{_TERM})*+"
)
_DIGIT = re.compile("[0-9]")
_PER_UNIT = re.compile(r"/[a-zA-Z]$|_\{?\w++\}?$")
_ASIDE = re.compile(r"(?<=[\w%.\"”] )\((?!or\b|maybe|possibly|perhaps)[^()]*+\)(?! ?[-+×*/^=])")
_CLAUSE = re.compile(
    r",? (?:because|since|which|given that|assuming|whereas|while|when|if|rather than|instead of)\b"
    r"|, (?:as|with|leaving|where|but|an average|i\.e|(?:down|up) from|compared|unlike)\b| — |—"
    r"| - (?=[a-z]{2})"
)
_BREAKDOWN = re.compile(
    r": (?=[^=:0-9]{0,20}[0-9][^=:]{0,80}? (?:and|plus) [0-9]"
    r"(?![^=]*(?:=|\b(?:total|so|is|makes?|gives?|get)\b)))"
)
_ROUNDS_TO = r"\bround(?:s|ed|ing)? (?:up |down )?to(?= -?[0-9.,]++(?! (?:dec|sig|d\.?p|place|s\.f)))"
_ASKS_TO_ROUND = re.compile(r"(?i)\b(?:decimal|nearest|round (?:to|your|the|it|off)|rounded|significant)")
_RESULT = re.compile(
    rf"{_ROUNDS_TO}|, (?:for|making|or)(?= [0-9.,]++[^0-9,]{{0,40}} (?:total|altogether|in all)\b)|"
    r"(?:[,;]|\band) (?:so|thus|therefore|hence|or rather)\b"
    r"|\b(?:a total of|totall?ing|ending up with|(?<!after )giving)\b"
    r"|\band (?=(?:the|their) (?:sum|total))"
)
_OPENING_CLAUSE = re.compile(
    r"(?:\w+, )?(?:to|after|if|when|since|because|in|for|with|given|at|by|out of|over|on)\b.{1,200}?, ", re.I
)
_ALTERNATIVE = re.compile(
    r"(?: [^\W\d]++){0,3}?[,.?]? \(?(?:[Oo]r|and/or|maybe|possibly|perhaps)\b(?:,? [^\W\d]++){0,4}+ (?:= )?"
    r"| ?(?:或者?|to) ?"
)
_LISTED = re.compile(
    r"(?: [^\W\d]++){0,3}?(?:,? and |[,;] ?| ?[和、] ?)(?:[a-z] ?= ?)?|\s++| (?:h|hours?|minutes?|feet|ft) "
)
_EXCLUDED = re.compile(
    r"(?:\bnot|n['’]t(?: be)?|(?<!no more )(?<!no less )(?<!no fewer )\bthan|\bstep|\bnot (?:be|equal to)"
    r"|\banything (?:but|except)|\b(?:half|multiple) of|^twice|^double) $",
    re.IGNORECASE,
)
_DENIED = re.compile(r" is (?:wrong|incorrect|not (?:right|correct|the answer))")
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|over|after|before|for|per|every|each|at|on|from|within|during|across|among|with|into|out of|all"
    r"|the|these|those|his|her|their|first|last|next|day|week|year|case|part|base|age"
    r"|the (?:remaining|original|other)|after \w+ing(?: away)?) $",
    re.IGNORECASE,
)
_UNIT = re.compile(r"(?: (?!or\b)[A-Za-z]++){1,3}")
_NOUN = re.compile(r" [a-z]++")
_MEASURED = re.compile(r"(?i)how many (?:hours|minutes|days|weeks|years|feet|pounds|dollars|meters)")
_PARTICIPLE = re.compile(r", (?!leav|mak|giv|bring|total|result|add|end|yield|round|mean)[a-z]{2,}ing ")
_MODIFIER = re.compile(r"-[a-z]{2}|(?:st|nd|rd|th)\b")
_STATED = re.compile(r"(?:\b(?:is|are|was|were|be|equals?)|[:是为])(?: (?:about|approximately|exactly))? ?$")
_EITHER_CASE = re.compile(
    r"[0-9][^0-9,=]{0,30},? if [^=]{1,150}?(?:[,;]| and| or| but) "
    r"(?:otherwise\b[^0-9=]{0,30}[0-9]|(?:\w+ )?[0-9][^=]{0,30}? (?:otherwise|if)\b)"
)
_PURPOSE = re.compile(r" to [a-z]{2,} ")

Quantity = re.Match[str]


def stated_quantity(sentence: str, question: str, *, is_working: bool) -> str | None:
    """A number, or an expression that is none, in plain spelling. Raises NoAnswer for several.

    Where nothing else tells, a line of working ends with its result, and a statement starts with it.
    """
    text = plain(sentence)
    if " if " in text and _EITHER_CASE.search(text):
        raise NoAnswer("The reply gives one answer for each of several cases.")
    text = _last_result(_without_asides(in_the_unit_asked_for(text, question), question))
    text = about_what_was_asked(text, question)
    if "=" in text:
        _refuse_alternatives(text, _quantities(text))
        text = text.rpartition("=")[2].strip()
    exact, _, rounded = text.partition("≈")
    if rounded:
        is_exact = value_of(exact.strip()) and not _ASKS_TO_ROUND.search(question)
        text = exact if is_exact else rounded.strip()
    found = [each for each in _quantities(text) if not _is_excluded(text, each)]
    if len(found) > 1:
        found = _narrowed(text, found, sentence, question)
    if not found:
        return None
    stated = found[-1 if is_working else 0]
    return qualified(_spelling(stated), text, *stated.span(), question)


def quantities_in(text: str) -> list[str]:
    return [_spelling(each) for each in _quantities(plain(text))]


def _narrowed(text: str, found: list[Quantity], sentence: str, question: str) -> list[Quantity]:
    """Each test in turn drops those that fail it, unless all do."""
    bold = {spelling for part in bold_parts(sentence) for spelling in quantities_in(part)}
    opening, purpose = _OPENING_CLAUSE.match(text), _PURPOSE.search(text, found[0].end())
    asked = quantities_in(question[-2_000:])
    tests: tuple[Callable[[Quantity], object], ...] = (
        lambda each: len(each[0]) == 4 and asks_for_a_year(question),
        lambda each: not (opening and each.end() < opening.end()),
        lambda each: _spelling(each) in bold,
        lambda each: not _MODIFIER.match(text, each.end()),
        lambda each: not _is_a_circumstance(text, each),
        lambda each: not (purpose and each.start() > purpose.start() and not _is_stated(text, each)),
    )
    if _is_converted(text, found[0], found[1]):
        return found[:1]
    _refuse_alternatives(text, found)
    for test in tests:
        found = [each for each in found if test(each)] or found
    for first, second in pairwise(found):
        if _LISTED.fullmatch(text, first.end(), second.start()):
            if counted := _counted(text, found, question):
                return [counted]
            _require_same(first, second)
    found = [each for each in found if _spelling(each) not in asked] or found
    return [each for each in found if _is_stated(text, each)] or found


def _counted(text: str, found: list[Quantity], question: str) -> Quantity | None:
    """Of "12 hens and 8 goats", the one whose noun the question asks about."""
    nouns = [stems(unit[0]) if (unit := _NOUN.match(text, each.end())) else set() for each in found]
    request = request_in(question)
    asked = [(each, noun) for each, noun in zip(found, nouns, strict=True) if noun & stems(request)]
    is_counted = len(asked) == 1 and asked[0][1] <= stems(" ".join(request.split()[:3]))
    return asked[0][0] if is_counted and all(nouns) and not _MEASURED.match(request) else None


def _is_converted(text: str, first: Quantity, second: Quantity) -> bool:
    """As in "90 minutes, or 1.5 hours", which is one answer in two units."""
    unit, other_unit = _UNIT.match(text, first.end()), _UNIT.match(text, second.end())
    if not (unit and other_unit) or text[unit.end() : second.start()] not in (" or ", ", or "):
        return False
    return not other_unit[0].startswith(unit[0].removesuffix("s"))


def _is_excluded(text: str, quantity: Quantity) -> bool:
    start, end = quantity.span()
    return bool(_EXCLUDED.search(text, max(0, start - 20), start) or _DENIED.match(text, end))


def _is_a_circumstance(text: str, quantity: Quantity) -> bool:
    return _CIRCUMSTANCE.search(text, max(0, quantity.start() - 30), quantity.start()) is not None


def _is_stated(text: str, quantity: Quantity) -> bool:
    return _STATED.search(text, max(0, quantity.start() - 30), quantity.start()) is not None


def _quantities(text: str) -> list[Quantity]:
    return [each for each in _QUANTITY.finditer(text) if _DIGIT.search(each[0]) and not _is_name(text, each)]


def _is_name(text: str, quantity: Quantity) -> bool:
    """As in `CO2`, `x1` and `a_4`."""
    before = text[quantity.start() - 1 : quantity.start()]
    return (before.isascii() and before.isalpha()) or re.fullmatch(
        r"[A-Za-z]_?\{?\w++\}?", quantity[0]
    ) is not None


def _spelling(quantity: Quantity) -> str:
    """Less brackets around a number, a unit such as `/h`, and a base."""
    bare = _PER_UNIT.sub("", quantity[0]).strip("()[]{} ")
    return bare.replace("- ", "-") if value_of(bare) else quantity[0]


def _without_asides(text: str, question: str) -> str:
    """Brackets and clauses that explain a number already given."""
    if "(" in text and _DIGIT.search(shorter := _ASIDE.sub("", text)):
        text = shorter
    if ": " in text and (parts := _BREAKDOWN.search(text)):
        head = text[: parts.start()]
        if any(
            not (_is_excluded(head, each) or _is_a_circumstance(head, each)) for each in _quantities(head)
        ):
            text = head
    for clause in _CLAUSE.finditer(text):
        before, after = text[: clause.start()], text[clause.end() :]
        if _DIGIT.search(before) and not _OPENING_CLAUSE.match(text):
            goes_on = re.search(rf"\bis -?[0-9]|, so |{_ROUNDS_TO}", after)
            if not goes_on or _only_restates(before, after, question):
                return before
    if (how := _PARTICIPLE.search(text)) and _only_restates(text[: how.start()], text[how.end() :], question):
        return text[: how.start()]
    return text


def _only_restates(before: str, after: str, question: str) -> bool:
    """As in "She makes $18 a day, which is $126 a week", where the day was asked for."""
    is_a_statement = len(quantities_in(before)) == 1 and "=" not in before + after
    return is_a_statement and echo(before, question) == 1 and not echo(after, question)


def _last_result(text: str) -> str:
    rest = _RESULT.split(text)[-1]
    return rest.strip() if _DIGIT.search(rest) else text


def _refuse_alternatives(text: str, found: list[Quantity]) -> None:
    for first, second in pairwise(found):
        between, before = text[first.end() : second.start()], text[: first.start()]
        is_a_change = between == " to " and before.endswith("from ")
        if (_ALTERNATIVE.fullmatch(between) and not is_a_change) or _is_second_root(before, between):
            _require_same(first, second)


def _is_second_root(before: str, between: str) -> bool:
    """As in "x = 3 and x = 4"."""
    name = re.fullmatch(r"(?:,| and) (\w ?= ?)", between)
    return name is not None and before.endswith(name[1])


def _require_same(first: Quantity, second: Quantity) -> None:
    spellings = _spelling(first), _spelling(second)
    if not is_same_number(*spellings):
        require_one(*spellings)
