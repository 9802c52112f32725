"""A short answer in words, such as a name: where it stands in a reply, and which spellings are the same."""

import re
from collections.abc import Iterable

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer
from runstone.engine.judging.reading.fences import fenced_blocks
from runstone.engine.judging.reading.overrun import own_turn
from runstone.engine.judging.reading.retractions import after_admission
from runstone.engine.judging.reading.same_meaning import count_alone, in_one_spelling, without_preposition
from runstone.engine.judging.reading.sentences import (
    bold_parts,
    closing_sentences,
    concludes,
    declines,
    sentences,
)
from runstone.engine.judging.text import composed

_TEXT_COMMAND = re.compile(r"\\(?:text\w*+|math\w++|boxed|mbox) ?\{([^{}]*+)\}")
_MARKUP = re.compile(r"\*\*|__|`|\\[()\[\]]|(?<!\S)\*(?=\w)|(?<=\w)\*(?![\w(])|\\(?=[%$&])")
_INLINE_MATHS = re.compile(r"(?<![\\$])\$++((?:[^$\\]|\\.)++)\$++(?![0-9])")
_VARIANTS = str.maketrans("‐‑‒–—−‘’ʼ“”„«»", '------\'\'\'"""""', "\u200b\u00ad\ufeff")
_ARTICLE = re.compile(r"(?:an?|the) (?=\w\w)")
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which|who)\b| [-–—] (?:it|the|this)\b")
_VERDICT_WORD = re.compile(r"\W*+(yes|no|true|false)\**(?:[.,!:;]| [-–—]|\n)(?! or\b)", re.IGNORECASE)
_COPULA = re.compile(r" (?:is|are|was|were)(?: (?:called|known as|named|\w+ (?:by|in|on)))?:? |^It['’]s ")
_HEDGE = re.compile(r"\b(?:or|not|either|neither|maybe|perhaps)\b|n['’]t\b")
_DOUBT = re.compile(r"\b(?:incorrect|wrong|possibly|actually|alternatively|otherwise|unless)\b")
_CONTRAST = re.compile(r"(?<=\*\*),? not\b|, (?:al)?though\b|, whereas\b")
_EMOJI = re.compile(r"(?<=\w)[.!]? [\U0001F1E6-\U0001FAFF✅✓✔\uFE0F]{1,8}$")
_WORD = re.compile(r"\w{3,}")


def without_markup(text: str) -> str:
    text = composed(text, "NFKC")
    if "\\" in text:
        text = _TEXT_COMMAND.sub(r"\1", _TEXT_COMMAND.sub(r"\1", text)).replace("\\ ", " ")
    if "$" in text:
        text = _INLINE_MATHS.sub(r"\1", text)
    return _MARKUP.sub("", text).strip()


def normalized(text: str) -> str:
    """Less case, markup, Unicode variants, quotes around it, a full stop and a leading article."""
    text = " ".join(without_markup(text).translate(_VARIANTS).casefold().split())
    text = text.lstrip("\"'「 ").rstrip("\"'」.。 ") or text
    if text.endswith("!") and text[-2:-1].isalpha() and len(text) > 2:
        text = text[:-1]
    return text[article.end() :] if (article := _ARTICLE.match(text)) else text


def is_same_text(answer: str, expected: str) -> bool:
    """The answer may add a gloss in brackets, as in "Oslo (Norway)", but no second guess."""
    got, wanted = normalized(answer), normalized(expected)
    bare, bracket, gloss = got.rpartition(" (")
    is_glossed = bracket and gloss.endswith(")") and not (_HEDGE.search(gloss) or _DOUBT.search(gloss))
    readings = got, without_preposition(got), _EMOJI.sub("", got), normalized(bare) if is_glossed else got
    return in_one_spelling(wanted) in map(in_one_spelling, readings)


def is_an_accepted_count(answer: str, accepted: Iterable[str], question: str) -> bool:
    """`3 yards` for `3`, or `3` for `3 yards`, where the question supplies the unit."""
    got, wanted = normalized(answer), map(normalized, accepted)
    if count := count_alone(got, question):
        return in_one_spelling(count) in map(in_one_spelling, wanted)
    counts = (count_alone(each, question, unit_asked_for=True) for each in wanted)
    return in_one_spelling(got) in map(in_one_spelling, filter(None, counts))


def marked_text(reply: str, question: str) -> ReadAnswer:
    """Letter for letter: a box, a tag, an answer line or a lone code block, or else the whole reply."""
    whole, reply = reply.lstrip("\n"), own_turn(reply, question)
    found = [each for each in declarations(reply) if each.rule in ("box", "tag", "answer_line")]
    if answer := declared_answer(reply, found, lambda declaration: _as_marked(declaration, reply)):
        return answer
    blocks = fenced_blocks(reply)
    if len(blocks) == 1 and blocks[0].closed:
        return ReadAnswer(blocks[0].code(reply), "code_block")
    return ReadAnswer(whole, "whole_reply")


def _as_marked(declaration: Declaration, reply: str) -> str | None:
    if declaration.closed:
        return _TEXT_COMMAND.sub(r"\1", declaration.text)
    # An answer that goes on in the next line is taken with it, or a wrong second line would go unseen.
    rest = reply[declaration.end :].partition("\n\n")[0].partition("\n```")[0]
    return (declaration.text + rest).strip().removesuffix("**") or None


def short_text_in(reply: str, question: str) -> ReadAnswer:
    reply = own_turn(reply, question).strip()
    found = declarations(reply)
    corrected = after_admission(reply, found, lambda rest: _undeclared(rest, question))
    return corrected or declared_answer(reply, found, _declared) or _undeclared(reply, question)


def _undeclared(reply: str, question: str) -> ReadAnswer:
    if word := _VERDICT_WORD.match(reply):
        return ReadAnswer(word[1], "opening")
    closing = closing_sentences(reply)
    if not closing or declines(closing[0]):
        raise NoAnswer("The reply says that it has no answer.")
    first = sentences(reply[:600])[0]
    sentence, rule = (closing[0], "conclusion") if concludes(closing[0]) else (first, "opening")
    return ReadAnswer(_new_part(sentence[:600], question), rule)


def _declared(declaration: Declaration) -> str | None:
    if declaration.closed:
        return declaration.text or None
    first = (sentences(declaration.text) or [""])[0]
    bold, closed, rest = first.partition("**")
    if closed and "**" not in rest and not _HEDGE.search(rest) and not re.match(r"\W*+and\b", rest):
        return bold
    word = _VERDICT_WORD.match(first)
    return word[1] if word else _REASON.split(first, maxsplit=1)[0] or None


def _new_part(sentence: str, question: str) -> str:
    """Of "The capital is Oslo" or "Oslo is the capital", the side that does not repeat the question."""
    sentence = _CONTRAST.split(sentence, maxsplit=1)[0]
    if _HEDGE.search(sentence):
        return sentence
    asked = question.casefold()
    bold = bold_parts(sentence)
    if len(bold := [part for part in bold if part.casefold() not in asked] or bold) == 1:
        return bold[0]
    sides = _COPULA.split(_REASON.split(sentence, maxsplit=1)[0], maxsplit=1)
    if len(sides) < 2:
        return sentence
    left, right = (sum(word in asked for word in _WORD.findall(side.casefold())) for side in sides)
    return sides[0] if right > left and right > 1 else sides[1]
