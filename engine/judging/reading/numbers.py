"""The number that a reply gives as its answer."""

import re
from decimal import Decimal

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.asking import (
    echo,
    formulas_asked_about,
    request_in,
    rules_out_a_percentage,
    stems,
)
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer, require_one
from runstone.engine.judging.reading.notation import is_same_number, plain, value_of, with_decimal_points
from runstone.engine.judging.reading.number_words import with_digits
from runstone.engine.judging.reading.quantities import quantities_in, stated_quantity
from runstone.engine.judging.reading.retractions import (
    after_admission,
    standing_text,
    takes_back,
    with_replacement,
)
from runstone.engine.judging.reading.sentences import (
    bold_parts,
    closing_sentences,
    concludes,
    declines,
    is_looping,
    sentences,
)

_SENTENCES_TRIED = 5
_SENTENCE_CHARACTERS = 600
_BARE = re.compile(r"-?[0-9]++(?:\.[0-9]++)?")
_FACTORIAL = re.compile(r"[0-9]++!")
_VALUE_FIRST = re.compile(r"\W*+[0-9][^=]*+")
# Unlike "the answer must be a multiple of 3".
_NUMBER_SOON = re.compile(r"\s*+(?:[^\W\d]{2,}+,?\s++){0,2}+(?:[^\w\\]|\\[a-zA-Z]*+|[^\W\d]\b)*+\w*?\d")
_SHORT_REPLY = 1_500
_GOES_ON = re.compile(
    r"\*\*|\b(?:total|altogether|in all|then|now|so|but|however|wait|actually|or|more|plus|minus|another"
    r"|(?:add|subtract|multiply|divid|giv|end)(?:e?s|ing)|(?:that|this|which) (?:makes|leaves))\b",
    re.IGNORECASE,
)
_SUMS_UP = re.compile(r"\W*+(?:tl;?dr|in short|I get)\b", re.IGNORECASE)
_LISTED_NUMBERS = re.compile(r"\n[-*•] \$?(-?[0-9.,]++)\n[-*•] \$?(-?[0-9.,]++)\Z")
_LARGE_SCALE = re.compile(r"(?i)-?[0-9.,]{1,30} (?:thousand|[mb]illion|trillion)")
_CENTS = re.compile(r"-?[0-9.]{1,30} ?(?:cents|¢)")
_HAS_A_SCALE = re.compile(r"(?i)thousand|illion|[0-9] ?(?:[kmb]|[mb]n)\b|10\^|000s\b")
_UNSOLVED = re.compile(r"([0-9]++[a-z]|[a-z]\^[0-9]|[0-9]*+[a-z] ?[-+/] ?[0-9]++) ?= ?-?[0-9./]++")
_ONE_CASE = re.compile(r"\W*+(?:If [^=]*: \*\*|(?:Reading|Interpretation|Possibility|Option) \w\b)[^=]*+")
_OVER_A_PERIOD = re.compile(r"(?:Over|In|For|Per) (?:an? )?(?:\w++ )?(day|week|month|year), (?:that|this)\b")
_PROSE = re.compile(r"[^\W\d]{2}")
_BROKEN_OFF = re.compile(r"(?:[-+×/=,:(\\^{]|<<[^>]*+|\b(?:the|a|of|and|is|to|we|that))\Z")


def number_in(reply: str, question: str = "") -> ReadAnswer:
    """In plain spelling. It may be an expression such as `5√2`, which equals no number. Raises NoAnswer."""
    answer = _as_written(with_decimal_points(standing_text(reply, question), question), question)
    if question and _scale_must_count(answer.text, question) and (value := value_of(answer.text)):
        return ReadAnswer(f"{value[1]:f}", answer.rule)
    return answer


def _scale_must_count(spelling: str, question: str) -> bool:
    """`18 million` can stand for 18 only where the question counts in millions."""
    if spelling.endswith(("%", "percent")):
        return rules_out_a_percentage(question)
    if _CENTS.fullmatch(spelling):
        return re.search(r"(?i)\b(?:in|many) dollars\b(?! and)", request_in(question)) is not None
    return bool(_LARGE_SCALE.fullmatch(spelling) and not _HAS_A_SCALE.search(question))


def _as_written(reply: str, question: str) -> ReadAnswer:
    if _BARE.fullmatch(reply):
        return ReadAnswer(reply, "whole_reply")
    found = declarations(reply)
    start = reply.rfind("\n") + 1
    if reply.startswith("A:", start):
        found.append(Declaration(start, len(reply), "answer_line", reply[start + 2 : start + 500].strip()))
    if corrected := after_admission(reply, found, lambda rest: _conclusion(rest, question)):
        return corrected
    found = with_replacement(reply, found)
    answer = declared_answer(reply, found, lambda each: _declared(each, reply, question), same=is_same_number)
    return (
        answer or _opening(reply, question) or _direct_answer(reply, question) or _conclusion(reply, question)
    )


def lone_number(text: str) -> tuple[Decimal, Decimal] | None:
    """The value, as `value_of` gives it, of a text that holds one number and perhaps a unit."""
    if _BARE.fullmatch(text):
        return value_of(text)
    found = quantities_in(text) if len(text) <= _SENTENCE_CHARACTERS else []
    return value_of(found[0]) if len(found) == 1 else None


def _declared(declaration: Declaration, reply: str, question: str) -> str | None:
    text = declaration.text
    if _BARE.fullmatch(text):
        return text
    first, *others = sentences(text[:_SENTENCE_CHARACTERS]) or [""]
    if declines(first):
        raise NoAnswer("The reply says that it has no answer.")
    if "=" in text and (equation := _UNSOLVED.fullmatch(plain(first))) and not others:
        asked = {plain(formula).replace(" ", "") for formula in formulas_asked_about(question)}
        return _quantity(first, question) if equation[1].replace(" ", "") in asked else equation[0]
    if declaration.closed:
        in_order = sorted((first, *reversed(others)), key=concludes, reverse=True)
        read = (_quantity(sentence, question) for sentence in in_order)
        # In prose a final "!" is only emphasis.
        return text if _FACTORIAL.fullmatch(text) else next(filter(None, read), text.strip("._ ") or None)
    if declaration.rule == "answer_line" and _heads_the_working(declaration, first, reply):
        return None
    if not declaration.firm and not _NUMBER_SOON.match(with_digits(first)):
        return None
    quantity = _quantity(first, question)
    if quantity is None and text and declaration.firm and declaration.end == len(reply):
        quantity = next(filter(None, (_quantity(sentence, question) for sentence in others[::-1])), text)
    return quantity


def _heads_the_working(label: Declaration, first_sentence: str, reply: str) -> bool:
    """As in "Answer: First we add 3 and 4.", with the real answer further down."""
    after = label.end - len(label.text) + len(first_sentence)
    opens_a_list = first_sentence == "1." and reply.find("\n2. ", after) >= 0
    if opens_a_list or after == len(reply) or _VALUE_FIRST.fullmatch(first_sentence):
        return opens_a_list
    last = closing_sentences(reply)[0]
    if concludes(last) and _BARE.search(last) and reply.rfind(last) >= after:
        return True
    is_a_paragraph = reply.startswith("\n\n", after) and "=" not in first_sentence
    return len(reply) - after > label.start and not is_a_paragraph


def _quantity(sentence: str, question: str) -> str | None:
    """Of a sentence that sets out to give the answer, which may do so in words."""
    in_digits = stated_quantity(sentence, question, is_working=False)
    return in_digits or stated_quantity(with_digits(sentence), question, is_working=False)


def _opening(reply: str, question: str) -> ReadAnswer | None:
    """A reply that starts with its number, alone or in bold, and then only explains it."""
    first, *others = sentences(reply[:_SENTENCE_CHARACTERS]) or [""]
    if not any(map(_PROSE.search, others[: 2 if others[:1] == ["1."] else 1])) or first == "1.":
        return None
    if value_of(alone := plain(first if first.count(" ") > 4 else with_digits(first)).removesuffix(".")):
        return None if takes_back(reply) else ReadAnswer(alone, "opening")
    bold = [spelling for part in bold_parts(first) for spelling in quantities_in(part)]
    if len(bold) != 1 or first.startswith("#") or bold[0] in question or takes_back(reply):
        return None
    later = [sentence for sentence in closing_sentences(reply) if sentence != first]
    is_a_sentence = first.endswith((".", ".**")) and not first.startswith("**")
    ends_on_a_result = any(concludes(last) or "=" in last or "**" in last for last in later[:2])
    if (is_a_sentence and not ends_on_a_result) or _heads_a_breakdown(first, bold[0], later, question):
        quantity = stated_quantity(first, question, is_working=False)
        return ReadAnswer(quantity, "opening") if quantity else None
    return None


def _heads_a_breakdown(first: str, number: str, later: list[str], question: str) -> bool:
    """It speaks of what was asked, and no later sentence does, works on from it, or has a bold number."""
    request, words = stems(request_in(question)), stems(first)
    is_on_point = echo(first, question) >= 0.75 or (words and words <= request)
    if not is_on_point or "=" in first or (first.startswith("**") and first.rstrip("*").endswith(":")):
        return False
    return not _works_on(number, later) and not any(
        concludes(each) or stems(each) >= words & request or any(map(quantities_in, bold_parts(each)))
        for each in later
    )


def _direct_answer(reply: str, question: str) -> ReadAnswer | None:
    """A first sentence that answers in the question's words, with a number that nothing later works on."""
    first, *others = (sentences(reply) if len(reply) <= _SHORT_REPLY else None) or [""]
    if not others or "=" in first or not first.rstrip("*").endswith((".", "!")):
        return None
    words = stems(first)
    is_bare = first.lstrip("*$€£")[:1].isdigit() and words and words <= stems(request_in(question))
    if not (echo(first, question) >= 0.75 or is_bare or _SUMS_UP.match(first)):
        return None
    if len(found := quantities_in(first)) != 1 or not value_of(found[0]):
        return None
    if found[0] in quantities_in(with_digits(question[-2_000:])):
        return None
    rest = [sentence for sentence in closing_sentences(reply) if sentence != first]
    if _works_on(found[0], rest):
        return None
    for sentence in rest:
        is_a_rival = echo(sentence, question) >= 0.5 and " would " not in sentence and quantities_in(sentence)
        if is_a_rival or _GOES_ON.search(sentence) or concludes(sentence):
            return None
    quantity = stated_quantity(first, question, is_working=False)
    return ReadAnswer(quantity, "opening") if quantity else None


def _works_on(number: str, later: list[str]) -> bool:
    uses_it = re.compile(rf"(?<![0-9.]){re.escape(number)}(?![0-9])")
    return any(uses_it.search(plain(sentence)) for sentence in later)


def _conclusion(reply: str, question: str) -> ReadAnswer:
    if is_looping(reply) or _BROKEN_OFF.search(reply[-200:]):
        raise NoAnswer("The reply breaks off before it gives an answer.")
    if listed := _LISTED_NUMBERS.search(reply[-200:]):
        require_one(*listed.groups())
    closing = closing_sentences(reply)
    if len(closing) > 1 and all(_ONE_CASE.fullmatch(each) for each in closing[:2]):
        require_one(*filter(None, (_quantity(each.rpartition(":")[2], question) for each in closing[:2])))
    for sentence in closing[:_SENTENCES_TRIED]:
        if declines(sentence):
            raise NoAnswer("The reply says that it has no answer.")
        if (period := _OVER_A_PERIOD.match(sentence)) and period[1] not in question and len(closing) > 1:
            continue
        text = sentence[-_SENTENCE_CHARACTERS:]
        if concludes(sentence) or "**" in sentence:
            quantity = _quantity(text, question)
        else:
            quantity = stated_quantity(text, question, is_working=True)
            quantity = quantity or (_quantity(text, question) if len(closing) == 1 else None)
        if quantity and not sentence.endswith("?"):
            return ReadAnswer(quantity, "conclusion")
    raise NoAnswer("The reply gives no number as its answer.")
