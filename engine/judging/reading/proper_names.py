"""A name in a short answer, apart from the words around it that say nothing against it."""

import re

from runstone.engine.judging.reading.asking import request_in, stems
from runstone.engine.judging.reading.clauses import DOUBT, HEDGE, only_supposes

_SHORT = 200
_CAPITALISED = r"[A-ZÀ-Þ][\w.&'’-]*+"
_NAME = re.compile(
    r"(?<![\w'’-])(?!(?:The|An?|It|That|This|They|He|She|You|We|In|On|At|People)\b(?! [A-Z]{2}))"
    rf"{_CAPITALISED}(?: (?:(?:of|the|and|d[aeiu]|del|der|van|von|la|le|bin|al) ){{0,2}}{_CAPITALISED})*+"
)
_ROLE = r"(?!after|under|former)[a-z]{2,}(?:er|or|ist|ian|ent|naut|et|wright)"
_NATIONAL_ROLE = re.compile(rf"\b[A-Z][a-z]++ (?={_ROLE} [A-Z])")
# "A student of Raphael" and "north of Oslo" are someone and somewhere else.
_BEFORE = re.compile(rf"(?:^|\b(?:by|in|at|on|is|was|{_ROLE}) )(?:[Tt]he )?$")
_AFTER = re.compile(
    r"[.!]?$|,? (?:who|did|does|[a-z]++ it\b|of course|(?:in|at|on|during|between|around|circa) (?!law))"
)
_KINDS_OF_PLACE = frozenset({"ocean", "sea", "river", "desert", "canal"})
_NATIONALITY = re.compile(r"(\w{4})\w*?(?:ese|an|ish) (.+)")


def name_alone(answer: str, question: str) -> str | None:
    """The `Munch` of "Munch painted it in 1893", if the question does not have it and it is the only such."""
    if len(answer) > _SHORT or HEDGE.search(answer) or DOUBT.search(answer) or only_supposes(answer):
        return None
    asked, answer = question.casefold(), _NATIONAL_ROLE.sub("", answer)
    names = [name for name in _NAME.finditer(answer) if name[0].rstrip(".")[:6].casefold() not in asked]
    if len(names) != 1:
        return None
    before, after, request = answer[: names[0].start()], answer[names[0].end() :], stems(request_in(question))
    word_before, word_after = stems(before.rstrip().rpartition(" ")[2]), stems(after[1:].partition(" ")[0])
    is_led_up_to = _BEFORE.search(before) or word_before & request
    is_complete = _AFTER.match(after) or (word_after & request and after.count(" ") > 1)
    return names[0][0] if is_led_up_to and is_complete else None


def without_its_kind(text: str, question: str) -> str | None:
    """The `nile` of `nile river`, asked for a river, or the `yen` of `japanese yen`, asked about Japan."""
    name, _, kind = text.rpartition(" ")
    if kind in _KINDS_OF_PLACE and kind in request_in(question).casefold():
        return name
    nationality = _NATIONALITY.fullmatch(text) if len(text) <= _SHORT else None
    return nationality[2] if nationality and f" {nationality[1].title()}" in request_in(question) else None
