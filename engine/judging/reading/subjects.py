"""Whose value a statement gives: `Ben is 7` and `a - b = 5` do not answer a question about Ann or a + b."""

import re

from runstone.engine.judging.reading.asking import last_question_in, request_in, stems
from runstone.engine.judging.reading.notation import plain

_TERM = r"[0-9]*+(?:[a-z](?:\^[0-9])?(?: ?[*×] ?(?=[a-z]))?){1,2}+(?![a-zA-Z(_'])"
_FORMULA = rf"{_TERM}(?: ?[-+/] ?{_TERM}){{0,5}}+"
_ASKS_FOR_A_FORMULA = re.compile(
    r"(?i:find|compute|evaluate|determine|calculate|what is|solve for)(?: the value of)? (?!(?:it|he|pi)\b)"
    rf"({_FORMULA})(?: ?[.?]?$|:| if | given )"
)
# A person, or a kind of thing that is counted.
_ASKS_ABOUT_A_NOUN = re.compile(
    r"[Hh]ow (?:old is|(?:many|much)(?: [a-z]++){0,2} (?:does|did)) ([A-Z][a-z]++)"
    r"(?: have| get| weigh| earn)?(?: now)?\?|[Hh]ow many ([a-z]+s) (?:are|were) [a-z ]{1,20}\?"
)
_STATES = re.compile(
    rf"(?:(?:So|Thus|Hence|Therefore|so|and|while),? )?(?:(?P<formula>{_FORMULA}) ?="
    r"|(?P<noun>[A-Z][a-z]++)(?::| is| has| gets| weighs| earns)) ?-?[0-9][^=]*+"
)
_NEXT_STATEMENT = re.compile(r"(?:,? and|,? while|[,;]) (?=[^=,]{1,12}=|[A-Z][a-z]++[: ])")
_TWO_CLAUSES = re.compile(
    r"([^0-9=]*+[0-9][0-9.,]*+[^0-9=]*?),? and ((?:the|its|has|have|is)\b[^0-9=]*+[0-9][0-9.,]*+[^0-9=]*+)"
)
_NAMES_A_QUANTITY = re.compile(r"(?i)(?:so,? )?(?:the|its) (?!result|answer|rest|remain|final)[a-z]++ is ")
_PRONOUNS = ("He", "She", "It", "That", "This", "There", "Each")
_FACTOR = re.compile(r"^-|[0-9]++|/.*|[a-z](?:\^[0-9])?")


def about_what_was_asked(text: str, question: str) -> str:
    """Less its statements about something else that the question names. Takes text in plain spelling."""
    if " and " in text and (both := _TWO_CLAUSES.fullmatch(text)):
        request = stems(request_in(question))
        first, second = (bool(stems(clause) & request) for clause in both.groups())
        # A second clause may work on from the first, unless it names a quantity of its own.
        if first != second and (second or all(map(_NAMES_A_QUANTITY.match, both.groups()))):
            return both[2] if second else both[1]
    statements = _NEXT_STATEMENT.split(text)
    kept = [each for each in statements if not _is_about_another(each, question)]
    return text if len(kept) == len(statements) else ", ".join(kept)


def _is_about_another(statement: str, question: str) -> bool:
    if not (states := _STATES.fullmatch(statement)):
        return False
    request = last_question_in(question)
    if states["formula"]:
        asks = _ASKS_FOR_A_FORMULA.search(plain(request))
        return asks is not None and _is_another_formula(states["formula"], asks[1], question)
    other, asks = states["noun"], _ASKS_ABOUT_A_NOUN.search(request)
    if not asks or (asks[1] or asks[2]).lower() in statement.lower() or other.lower() in request.lower():
        return False
    if asks[2]:
        return other.endswith("s") and f" {other.lower()}" in question
    return other not in _PRONOUNS and bool(re.search(rf"[a-z,] {other}\b|\b{other} (?:is|has)\b", question))


def _is_another_formula(given: str, asked: str, question: str) -> bool:
    """A letter of the model's own may stand for what was asked, so only the question's letters count."""
    if _terms(given) == _terms(asked):
        return False
    if len(asked) > 1:
        return set(filter(str.isalpha, given)) <= set(asked)
    return len(given) == 1 and bool(re.search(rf"(?<![A-Za-z\\]){given}(?![A-Za-z]| [a-z]{{2}})", question))


def _terms(formula: str) -> list[list[str]]:
    """The same for `2ab - c` and `-c + 2ba`."""
    return sorted(sorted(_FACTOR.findall(term)) for term in re.split(r"\+|(?=-)", formula.replace(" ", "")))
