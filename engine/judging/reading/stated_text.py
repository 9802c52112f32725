"""The short answer in words that a reply gives: which sentence holds it, and which part of that is new."""

import re

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.asking import (
    asks_for_a_year,
    echo,
    is_the_questions_own,
    last_question_in,
    request_in,
    stems,
)
from runstone.engine.judging.reading.clauses import HEDGE, REASON, main_clause, only_supposes
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer
from runstone.engine.judging.reading.labels import labelled_value
from runstone.engine.judging.reading.retractions import after_admission, denies, standing_text, takes_back
from runstone.engine.judging.reading.same_meaning import DATE
from runstone.engine.judging.reading.sentences import (
    bold_parts,
    closing_sentences,
    concludes,
    declines,
    is_a_remark,
    sentences,
)
from runstone.engine.judging.reading.short_text import normalized

_SENTENCE_CHARACTERS = 600
_VERDICT_WORD = re.compile(
    r"\W*+(yes|no|true|false|yep|nope|not really|oui|non|ja|nein|sí|sim|não|да|нет|是的|不是|はい|いいえ)\**"
    r"(?:[.,!:;，。、]| [-–—]|—|\n| (?=(?:it|they|s?he|there) (?:is|are|do|does|did|was|were|can|will)))"
    r"(?! or\b|[^.\n]{0,200}\bbut [^.\n]{0,50} is (?!\1)(?:yes|no|true|false)\.)",
    re.IGNORECASE,
)
_ANY_VERDICT = re.compile(r"(?i)\b(?:yes|no|not|true|false|wrong)\b")
_ENDS_ON_A_VERDICT = re.compile(r"(?i)(?:^|\bis |\bto |[=→] )[*`]*+(yes|no|true|false)[*`.!]*+$")
_COPULA = re.compile(
    r" (?:is|are|was|were|w(?:ould|ill) be|equals|evaluates to|has been|serves as|remains|est|sont|ist"
    r"|sind|es|son|é|è|—|=)"
    r"(?: (?:called|known as|named|\w+ (?:by|in|on)|\w+ed to))?:? "
    r"|^(?:I (?:believe|think) i|[Ii])t['’]s |^(?:That|[Ss]?[Hh]e)['’]s |^I(?:['’]d| would) say |是"
    r"|(?<=[\u4e00-\u9fff])は"
)
_ASSURANCE = re.compile(
    r"(?:(?:actually|really|clearly|definitely|certainly|indeed|therefore|in fact|now|currently) )*+"
)
_GREETING = re.compile(r"(?:(?:Sure|Certainly|Of course|Okay|(?:Great|Good) question)[!.,]\s++(?=\w))*+")
_WORKING = re.compile(
    r"\W*+(?:[0-9]\W*+$|(?:Let['’]?s|Let (?:me|us)|To \w++ \w|First,|We\b|If\b|Step\b|I need))"
)
_LIST = re.compile(r"(?m)(?:^(?:[-*•]|[0-9]{1,2}[.)]) [^\n]{1,40}+(?:\n|\Z))++")
_WHEN_TOO = re.compile(r"(?<=[\w*]),? (?:and (?:was )?(?:first )?[a-z]+ed )?in \**[0-9]{4}\**(?:\.?$| at .*)")
_ON_A_DATE = re.compile(rf"(?i)(?:^|\b(?:in|on|is|was|be) )\**({DATE})(?![\w'’-])")
_QUALIFIED_BOLD = re.compile(r"\b(?:before|after|than|near|unlike|partly|partially) \*\*|\w\*\*['’]s\b")
_UP_TO_A_PREPOSITION = re.compile(r"(?:[a-z]++ ){1,4}?(?:of|as) ")
_PRONOUNS = frozenset({"", "it", "this", "that", "he", "she", "they"})
_LINKING = frozenset(
    {"a", "an", "the", "in", "on", "at", "by", "of", "to", "has", "have", "should", "be", "we", "you", "they"}
)
_WALKS_THROUGH = re.compile(
    r"\b(?:at first|first and|initially|originally|start(?:s|ed) (?:with|in|at|out))\b"
)
_IS_AN_ANSWER = re.compile(r"It\b|That\b|This\b|The \w++ (?:is|was) ")
_REFERS_BACK = re.compile(r"(?:It|Its|He|His|She|Her|They|Their|This|That)\b")
_WORD = re.compile(r"[\u3040-\u9fff]|\w{3,}")


def short_text_in(reply: str, question: str) -> ReadAnswer:
    reply = _GREETING.sub("", standing_text(reply, question), count=1)
    found = declarations(reply)
    corrected = after_admission(reply, found, lambda rest: _undeclared(rest, question))
    return corrected or declared_answer(reply, found, _declared) or _undeclared(reply, question)


def _declared(declaration: Declaration) -> str | None:
    return (declaration.text or None) if declaration.closed else _first_words(declaration.text)


def _first_words(line: str) -> str | None:
    first = (sentences(line) or [""])[0]
    bold, closed, rest = first.partition("**")
    if closed and "**" not in rest and not HEDGE.search(rest) and not re.match(r"\W*+and\b|['’]s\b", rest):
        return bold
    word = _VERDICT_WORD.match(first)
    return word[1] if word else REASON.split(first, maxsplit=1)[0] or None


def _undeclared(reply: str, question: str) -> ReadAnswer:
    thinks_again, closing = takes_back(reply), closing_sentences(reply)
    last = closing[0][:_SENTENCE_CHARACTERS] if closing else ""
    if (word := _VERDICT_WORD.match(reply)) and not (thinks_again and _ANY_VERDICT.search(last)):
        return ReadAnswer(word[1], "opening")
    if not last or declines(REASON.split(last, maxsplit=1)[0]):
        raise NoAnswer("The reply says that it has no answer.")
    if not thinks_again and (value := _first_words(labelled_value(reply, question) or "")):
        return ReadAnswer(_new_part(value, question) if " is " in value else value, "answer_line")
    first = sentences(reply[:_SENTENCE_CHARACTERS])[0]
    if set_out := _set_out(reply, first):
        return ReadAnswer(set_out, "opening")
    if thinks_again or _leads_up_to(first, last, question):
        return ReadAnswer(_new_part(last, question), "conclusion")
    return ReadAnswer(_new_part(first, question), "opening")


def _set_out(reply: str, first: str) -> str | None:
    """A list of short items or, after "Here it is:", one line, where the reply then ends or says goodbye."""
    has_lead_in = first.endswith(":") and not denies(first)
    body, _, rest = reply.removeprefix(first if has_lead_in else "").lstrip()[:2_000].partition("\n\n")
    if rest and not is_a_remark(rest):
        return None
    lines = [line for line in body.split("\n") if not line.startswith("```")]
    if _LIST.fullmatch(body) and not re.search("[:=→]", body):
        return ", ".join(line.partition(" ")[2] for line in lines)
    return lines[0] if has_lead_in and len(lines) == 1 and len(sentences(lines[0])) == 1 else None


def _leads_up_to(first: str, last: str, question: str) -> bool:
    """Whether the first sentence is working, and the answer stands in the last."""
    if _WORKING.match(first) or first.endswith(":") or only_supposes(main_clause(first)):
        return True
    if concludes(last) or " therefore " in last or _ENDS_ON_A_VERDICT.match(last):
        return True
    if (first.count(" ") < 3 and " is " not in first) or "**" in first or _IS_AN_ANSWER.match(first):
        return False
    if _WALKS_THROUGH.search(first) and not _WALKS_THROUGH.search(question):
        return True
    early, late = echo(first, question), echo(last, question)
    premises = stems(question[-2_000:]) - stems(request_in(question))
    is_more_on_point = late > early and stems(first) & premises and not _REFERS_BACK.match(last)
    return early < 0.5 and bool(is_more_on_point or _ENDS_ON_A_VERDICT.search(last))


def _new_part(sentence: str, question: str) -> str:
    """Of "The capital is Oslo" or "Oslo is the capital", the side that does not repeat the question."""
    clause, asked = main_clause(sentence).lstrip("# ").removesuffix("です。"), question.casefold()
    if word := _VERDICT_WORD.match(clause):
        return word[1]
    if (begun := last_question_in(question)).endswith(" is") and sentence.startswith(f"{begun} "):
        return sentence.removeprefix(begun).strip()
    if _is_hedged(clause, question) or _QUALIFIED_BOLD.search(clause):
        return clause
    if re.search(r"\bwho\b", asked):
        clause = _WHEN_TOO.sub("", clause)
    elif asks_for_a_year(question) or request_in(question).startswith("When "):
        if len(dates := [date for date in _ON_A_DATE.findall(clause) if date not in question]) == 1:
            return str(dates[0])
        if len(asked_about := [part for part in clause.split(" and ") if echo(part, question)]) == 1:
            clause = asked_about[0]
    bold = bold_parts(clause)
    if len(bold := [part for part in bold if part.casefold() not in asked] or bold) == 1:
        return bold[0]
    if not (copula := _COPULA.search(clause)):
        return _less_the_question(clause, question)
    subject = clause[: copula.start()]
    if ":" not in copula[0] and _comes_first(subject, clause[copula.start() :], asked):
        return subject
    value = _ASSURANCE.sub("", clause[copula.end() :], count=1)
    # As in "Botany is the study of plants", asked "Botany is the study of what?".
    if (lead := _UP_TO_A_PREPOSITION.match(value)) and stems(lead[0]) <= stems(asked):
        return value[lead.end() :]
    return value


def _comes_first(subject: str, rest: str, asked: str) -> bool:
    """Whether the subject is the answer, since the rest repeats more of the question."""
    if subject.lower() in _PRONOUNS or (normalized(subject) in asked and " or " not in asked):
        return False
    left, right = (
        sum(word[:7] in asked for word in _WORD.findall(side.casefold())) for side in (subject, rest)
    )
    # As in "Fleming is its discoverer", where nothing after the subject is a name or a number.
    only_describes = (
        rest.islower() and rest.count(" ") > 2 and not re.search("[0-9]", rest) and " or " not in asked
    )
    return right > max(left, 1) or (right > left == 0 and only_describes and not subject.startswith("The "))


def _is_hedged(clause: str, question: str) -> bool:
    hedges = (hedge for hedge in HEDGE.finditer(clause) if not is_the_questions_own(hedge, question))
    return any(hedges) or only_supposes(clause)


def _less_the_question(clause: str, question: str) -> str:
    """The `Ibsen` of "Ibsen wrote Peer Gynt", where the rest is the question over again."""
    if not echo(clause, question) or clause.count(" ") < 2:
        return clause
    asked, words = stems(request_in(question)) | set(question.casefold().split()), clause.split()
    bare = [word.strip('*_.,"').casefold() for word in words]
    new = [at for at, word in enumerate(bare) if not (word in _LINKING or (stems(word) or {word}) <= asked)]
    if not new or (new[-1] < len(words) - 1 and echo(clause, question) < 0.5):
        return clause
    # The "West" of "West Virginia" stays, though the question has the word.
    start = new[0] - 1
    splits_a_name = (
        start >= 0 and bare[start] not in _LINKING and " ".join(words[start : start + 2]).istitle()
    )
    return clause if splits_a_name else " ".join(words[new[0] : new[-1] + 1])
