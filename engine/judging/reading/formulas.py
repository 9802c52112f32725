"""The maths that a reply gives as its answer."""

import re

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer, shortened
from runstone.engine.judging.maths.boxes import Equivalence, last_boxes
from runstone.engine.judging.maths.units import changes_the_value
from runstone.engine.judging.reading.asking import MARKED_MATHS, formulas_in
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer
from runstone.engine.judging.reading.labels import labelled_value
from runstone.engine.judging.reading.notation import plain
from runstone.engine.judging.reading.retractions import after_admission, standing_text, takes_back
from runstone.engine.judging.reading.sentences import (
    bold_parts,
    closing_sentences,
    concludes,
    declines,
    is_looping,
    sentences,
)
from runstone.engine.judging.reading.subjects import about_what_was_asked

_SHORT_CHARACTERS = 2_000

_PLACEHOLDER = re.compile(r"(?i)[.?…_ ]*+|(?:\\text\w*+)?\W*+(?:your |the )?(?:final )?answer(?: here)?\W*+")
_NOT_PROSE = re.compile(r"\\(?:text\w*+|mbox|mathrm|operatorname|begin|end) *+\{[^{}]*+\}|\\[a-zA-Z]++")
_PROSE = re.compile(
    r"\b[A-Za-z]{2,}+[,:]? ++[A-Za-z]{2,}|\b(?:is|are|ist|sind|est|sont|es|son|So|Thus|Hence"
    r"|Therefore)\b|\*\*\w.*\*\*|[是为]"
)
_EMPHASIS = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(-])|[`\"“”]")
_EXPLANATION = re.compile(
    r"(?:,| -| —| \()? ?\b(?:since|because|(?<!for )(?<!in )(?<!at )(?<!of )which"
    r"|as (?:shown|required|desired|expected))\b"
    r"|(?:,| \() ?(?:as|where|when|with|at|by|using|i\.e|the (?=[a-z]++ of )(?!.* (?:is|are) )"
    r"|achieved|attained|occurring)\b"
    r"|, or,? (?:about|approximately|roughly|equivalently|in \w++ (?:notation|form))\b(?!.* if )"
    r"|(?<=[$)0-9]) when (?!.*\b(?:and|or|otherwise|when)\b)|, and (?:the|it)\b(?=[a-z ]*?(?:\.| since"
    r"| because))"
    r"|(?: \(|; )(?=[^()]{0,80} is (?:extraneous|rejected)\W*+$)"
)
_COPULA = re.compile(
    r"\b(?:is|are|equals|be|was|were|ist|sind|est|sont|es|son|é|são|è|sono)\b(?![^{]*+\}):?|[是为][:：]?"
)
_AND = re.compile(r"(?<=\$) (?:und|et|y|e|и|和) (?=\$)")
_ANOTHER_STATEMENT = re.compile(r"[,;] [a-z]{2}|\b(?:or|and|but|if|when|unless) (?:it|\W*+\w\W*+) ?$")
_TERM_AND_VALUE = re.compile(r"(?:\$|\\\()?(?:[0-9]++[a-z]|[a-z]\^[0-9]) ?= ?(-?[0-9./]++)(?:\$|\\\))?")
_OF_AN_EQUATION = re.compile(r"(?i)\b(?:equation|answer|solution|we|gives)\b")
_LEAD_IN = re.compile(
    r"(?i)(?:[\s,:]|[a-z]{3,}ing(?=, we )|\b(?:therefore|thus|hence|so|then|we (?:get|have|find|obtain"
    r"|conclude)|that"
    r"|approximately|about|at(?= \W)|exactly|simply|indeed|equal to|given by"
    r"|the (?:interval|set|point|pair|vector|matrix|line|number)s?)\b)*+"
)
_WORD = re.compile(r"[A-Za-z]{2,}+")
_A_LETTER = re.compile(r"\W*+[A-Za-z]\W*+")
_NUMBER = re.compile(r"(?<![\w.])-?\$?[0-9][0-9,]*+(?:[./][0-9]++)?%?")
_SHORT_ANSWER_LINE = re.compile(r"(?:\A|\n)(?:A|Ans|Result): ?(\S.*)\Z")
_END_MARK = re.compile(r"(?:(?<=\s)[∎■□✅]|(?<=[.$]\s)(?:\$|\\\()\\(?:blacksquare|square|qed)(?:\$|\\\)))\Z")
_BOLD_OPENING = re.compile(r"\*\*([^*\n]{1,200}+)\*\*\.?\n")
_ENDS_ON_A_VALUE = re.compile(r"\b(?:is|are|equals) [^\s=]++$")
_FINISHED = re.compile(r"(?:[.!。$*]|\\[)\]])\Z")


def formula_in(reply: str, question: str, equivalent: Equivalence) -> ReadAnswer:
    """Raises NoAnswer. `equivalent` tells one answer that is boxed in two forms from two answers."""
    reply = standing_text(reply, question)
    if end_mark := _END_MARK.search(reply, max(0, len(reply) - 30)):
        reply = reply[: end_mark.start()].rstrip()
    found = [one for one in declarations(reply) if not (one.closed and _is_a_placeholder(one.text))]
    if boxes := [one for one in found if one.rule == "box"]:
        # A box is the answer in its exact form, so what restates it in words needs a correction to count.
        others = (one._replace(firm=False) for one in found if one.start >= boxes[-1].end)
        found = [last_boxes(boxes, reply, equivalent), *others]
    corrected = after_admission(reply, found, lambda rest: _undeclared(rest, question))
    answer = corrected or declared_answer(reply, found, _declared) or _undeclared(reply, question)
    if "=" in answer.text and not about_what_was_asked(plain(answer.text), question):
        raise NoAnswer(f"The reply gives {shortened(answer.text)}, which is not what was asked for.")
    return answer


def _stated_value(sentence: str) -> str:
    """The `5` of "So the area is $5$, since the side is known." A hedge stays in, and so equals nothing."""
    clause = _EMPHASIS.sub("", _EXPLANATION.split(sentence, maxsplit=1)[0] or sentence).strip()
    clauses = _COPULA.split(clause := _AND.sub(" and ", clause))
    if len(clauses) > 2 and _describes_its_subject(clauses):
        clauses = [clauses[0], clauses[-1]]
    if len(clauses) > 2 or re.search(r"(?:n['’]t|\b(?:not|cannot|may|might|could)) ?$", clauses[0]):
        return clause
    value = clauses[-1]
    lead_in = _LEAD_IN.match(value)
    value = value[lead_in.end() if lead_in else 0 :].rstrip(". \n") or clause
    if (
        len(clauses) == 2
        and _A_LETTER.fullmatch(clauses[0])
        and value.strip("$").isalpha()
        and len(value) > 2
    ):
        # In "A is larger" the subject is half of the answer.
        return clause
    words = _WORD.findall(_NOT_PROSE.sub("", MARKED_MATHS.sub("", value)))
    if len(clauses) == 1 and len(words) > 1 and value[0].isalpha() and not any(map(changes_the_value, words)):
        # As in "She has 12 left": with no verb to go by, only a lone formula or number will do.
        lone = formulas_in(value) or _NUMBER.findall(value)
        value = lone[0].strip() if len(lone) == 1 else value
    # In "The area is $x^2 = 16$" the words name the amount, so nothing is left to solve.
    worked_out = _TERM_AND_VALUE.fullmatch(value)
    return worked_out[1] if worked_out and _names_an_amount(clause) else value


def _names_an_amount(clause: str) -> bool:
    return len(_WORD.findall(clause)) > 2 and not _OF_AN_EQUATION.search(clause)


def _describes_its_subject(clauses: list[str]) -> bool:
    """As in "The chance that it is even is 1/2", where only the last "is" states the value."""
    is_one_statement = not any(_ANOTHER_STATEMENT.search(middle) for middle in clauses[1:-1])
    return is_one_statement and re.search(r"\b(?:that|which)\b", clauses[0]) is not None


def _is_prose(text: str) -> bool:
    return _PROSE.search(_NOT_PROSE.sub("#", text)) is not None


def _only_explains(value: str, closing: list[str], reply: str) -> bool:
    """Whether a first line is a value, unlike `Step 1`, and the reply comes to no other at its end."""
    if _WORD.search(_NOT_PROSE.sub("", value)) or value.endswith((".", ":", ")")) or takes_back(reply):
        return False
    return bool(closing) and not (any(map(concludes, closing[:3])) or _ENDS_ON_A_VALUE.search(closing[0]))


def _is_a_placeholder(text: str) -> bool:
    """The `\\boxed{answer}` of instructions that the model repeats."""
    return _PLACEHOLDER.fullmatch(text) is not None


def _declared(declaration: Declaration) -> str | None:
    text = declaration.text
    if declaration.rule == "box" or (declaration.closed and not _is_prose(text)):
        return text or None
    if not _is_prose(text):
        return _EMPHASIS.sub("", text).rstrip(". ") or None
    first = next(iter(sentences(text)), "")
    value = _stated_value(first)
    # "Answer: first we expand the square" heads the working.
    return None if first.endswith(":") or (_is_prose(value) and len(value.split()) > 8) else value or None


def _undeclared(reply: str, question: str) -> ReadAnswer:
    if len(reply) <= _SHORT_CHARACTERS and not _is_prose(reply) and "\n\n" not in reply:
        return ReadAnswer(reply, "whole_reply")
    if line := _SHORT_ANSWER_LINE.search(reply[-_SHORT_CHARACTERS:]):
        return ReadAnswer(_stated_value(line[1]), "answer_line")
    closing = [] if is_looping(reply) else closing_sentences(_on_one_line(reply[-2 * _SHORT_CHARACTERS :]))
    if (opening := _BOLD_OPENING.match(reply)) and _only_explains(opening[1], closing, reply):
        return ReadAnswer(opening[1], "opening")
    if (
        closing
        and not (concludes(closing[0]) or takes_back(reply))
        and len(closing) <= 3
        and (value := labelled_value(reply, question))
    ):
        return ReadAnswer(_stated_value(value), "answer_line")
    # "No solution" declines to give a value, and may be the very answer.
    is_all_there_is = len(closing) == 1 and not (closing[0].startswith("I ") and declines(closing[0]))
    if not closing or not (is_all_there_is or (_FINISHED.search(closing[0]) and not declines(closing[0]))):
        raise NoAnswer("The reply gives no final answer.")
    is_qualified = any(map(changes_the_value, _WORD.findall(closing[0])))
    if len(bold := bold_parts(closing[0])) == 1 and not is_qualified:
        return ReadAnswer(_stated_value(bold[0]), "conclusion")
    return ReadAnswer(_stated_value(closing[0]), "conclusion")


def _on_one_line(text: str) -> str:
    """A displayed formula belongs to the sentence that leads up to it."""
    return re.sub(
        r"(?s)(?<![\s.])\s*+(?:\\\[.{1,2000}?\\\]|\$\$[^$]++\$\$)",
        lambda found: " " + re.sub(r"\. (?=\\\]$|\$\$$)", " ", " ".join(found[0].split())),
        text,
    )
