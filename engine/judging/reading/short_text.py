"""A short answer in words, such as a name: which spellings are the same, and how one is marked."""

import re
from collections.abc import Sequence
from functools import partial

from runstone.engine.judging.candidate import ReadAnswer
from runstone.engine.judging.reading.clauses import DOUBT, without_description
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer
from runstone.engine.judging.reading.fences import fenced_blocks
from runstone.engine.judging.reading.labels import label_alone
from runstone.engine.judging.reading.overrun import own_turn
from runstone.engine.judging.reading.proper_names import name_alone, without_its_kind
from runstone.engine.judging.reading.retractions import after_admission, denies
from runstone.engine.judging.reading.same_meaning import (
    count_alone,
    in_one_spelling,
    place_alone,
    without_accents,
    without_preposition,
    year_alone,
)
from runstone.engine.judging.text import composed

_LONGEST_GLOSSED = 600
_TEXT_COMMAND = re.compile(r"\\(?:text\w*+|math\w++|boxed|mbox) ?\{([^{}]*+)\}")
_MARKUP = re.compile(r"\*\*|__|[`\u200b]|\\[()\[\]]|(?<!\S)\*(?=\w)|(?<=\w)\*(?![\w(])|\\(?=[%$&_])")
_ITALICS = re.compile(r"(?<!\S)_([^\W_][^_\n]{0,200}+)_(?!\w)")
_INLINE_MATHS = re.compile(r"(?<![\\$])\$++((?:[^$\\]|\\.)++)\$++(?![0-9])")
_VARIANTS = str.maketrans("‐‑‒–—−‘’ʼ“”„«»", '------\'\'\'"""""', "\u200b\u00ad\ufeff")
_ARTICLE = re.compile(r"(?:an?|the) (?=\w\w)")
_SUBJECT = re.compile(r"(?:It|That|The [a-z]++(?: [a-z]++)??) (?:is|was) ")
_WRAPPED = re.compile(r"`([^`\n]++)`|\*\*([^*\n]++)\*\*")
_SECOND_GUESS = re.compile(
    r"\b(?:or|either|neither|maybe|perhaps)\b|(?:\bnot|n't)(?: sure| really| \w++)?\)$"
)
_EMOJI = re.compile(r"(?<=\w)[.!]? [\U0001F1E6-\U0001FAFF✅✓✔\uFE0F]{1,8}$")


def without_markup(text: str) -> str:
    text = composed(text, "NFKC")
    if "\\" in text:
        text = _TEXT_COMMAND.sub(r"\1", _TEXT_COMMAND.sub(r"\1", text)).replace("\\ ", " ")
    if "$" in text:
        text = _INLINE_MATHS.sub(r"\1", text)
    if "_" in text:
        text = _ITALICS.sub(r"\1", text)
    return _MARKUP.sub("", text).strip()


def normalized(text: str) -> str:
    """Less case, markup, Unicode variants, quotes around it, a full stop and a leading article."""
    text = " ".join(without_markup(text).translate(_VARIANTS).casefold().split())
    text = text.lstrip("\"'「 ").rstrip("\"'」.。 ") or text
    if text.endswith("!") and text[-2:-1].isalpha() and len(text) > 2:
        text = text[:-1]
    return text[article.end() :] if (article := _ARTICLE.match(text)) else text


def is_same_text(answer: str, expected: str) -> bool:
    """The answer may add a gloss, as in "Oslo (Norway)" or "Oslo, on the fjord", but no second guess."""
    got, wanted = normalized(answer), normalized(expected)
    bare, bracket, gloss = got.rpartition(" (")
    is_glossed = bracket and gloss.endswith(")") and not (_SECOND_GUESS.search(gloss) or DOUBT.search(gloss))
    readings = {got, without_preposition(got), _EMOJI.sub("", got), normalized(bare) if is_glossed else got}
    if got != wanted and len(got) < _LONGEST_GLOSSED:
        readings.add(without_preposition(normalized(without_description(without_markup(answer)))))
    if (subject := _SUBJECT.match(answer)) and not DOUBT.search(subject[0]):
        readings.add(normalized(answer[subject.end() :]))
    if expected.strip()[:1].isupper() and not (got + wanted).isascii():
        # A name is the same without its accents. Another word, such as `está`, may not be.
        readings, wanted = set(map(without_accents, readings)), without_accents(wanted)
    return in_one_spelling(wanted) in map(in_one_spelling, readings)


def is_same_given(question: str, answer: str, accepted: Sequence[str]) -> bool:
    """`3 yards` for `3`, `3` for `3 yards` or `Oslo, Norway` for `Oslo`, if the question says the rest."""
    got, wanted = normalized(answer), [*map(normalized, accepted)]
    rules = (count_alone, place_alone, year_alone, label_alone, without_its_kind)
    shorter = [*(alone(got, question) for alone in rules), name_alone(without_markup(answer), question)]
    if any(is_same_text(text, each) for text in shorter if text for each in accepted):
        return True
    if got in (without_its_kind(each, question) for each in wanted):
        return True
    counts = (count_alone(each, question, unit_asked_for=True) for each in wanted)
    return in_one_spelling(got) in map(in_one_spelling, filter(None, counts))


def marked_text(reply: str, question: str) -> ReadAnswer:
    """Letter for letter: a box, a tag, an answer line, a lone code block, a phrase or the whole reply."""
    reply = own_turn(reply, question)
    declared, parse = declarations(reply), partial(_as_marked, reply)
    found = [each for each in declared if each.rule in ("box", "tag", "answer_line")]
    phrases = [each for each in declared if each.rule == "answer_phrase"]
    if corrected := after_admission(reply, found or phrases, lambda rest: ReadAnswer(rest, "correction")):
        return corrected
    if answer := declared_answer(reply, found, parse):
        return answer
    blocks = fenced_blocks(reply)
    if len(blocks) == 1 and blocks[0].closed and not denies(reply[: blocks[0].start]):
        return ReadAnswer(blocks[0].code(reply), "code_block")
    return declared_answer(reply, phrases, parse) or ReadAnswer(_unwrapped(reply.lstrip("\n")), "whole_reply")


def _as_marked(reply: str, declaration: Declaration) -> str | None:
    if declaration.closed:
        return _TEXT_COMMAND.sub(r"\1", declaration.text)
    # An answer that goes on in the next line is taken with it, or a wrong second line would go unseen.
    rest = reply[declaration.end :].partition("\n\n")[0].partition("\n```")[0]
    text = (declaration.text + rest).strip()
    if declaration.rule == "answer_phrase":
        # The full stop is the sentence's.
        text = text.removesuffix(".")
    return _unwrapped(text.removesuffix("**")) or None


def _unwrapped(text: str) -> str:
    wrapped = _WRAPPED.fullmatch(text.rstrip())
    return wrapped[1] or wrapped[2] if wrapped else text
