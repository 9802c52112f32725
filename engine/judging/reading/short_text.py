"""A short answer in words, such as a name: where it stands in a reply, and which spellings are the same."""

import re
from collections.abc import Sequence

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.asking import echo, request_in, stems
from runstone.engine.judging.reading.declared import Declaration, declarations, declared_answer
from runstone.engine.judging.reading.fences import fenced_blocks
from runstone.engine.judging.reading.overrun import own_turn
from runstone.engine.judging.reading.retractions import after_admission, standing_text
from runstone.engine.judging.reading.same_meaning import (
    count_alone,
    in_one_spelling,
    place_alone,
    without_accents,
    without_preposition,
)
from runstone.engine.judging.reading.sentences import (
    bold_parts,
    closing_sentences,
    concludes,
    declines,
    sentences,
)
from runstone.engine.judging.text import composed

_TEXT_COMMAND = re.compile(r"\\(?:text\w*+|math\w++|boxed|mbox) ?\{([^{}]*+)\}")
_MARKUP = re.compile(r"\*\*|__|[`\u200b]|\\[()\[\]]|(?<!\S)\*(?=\w)|(?<=\w)\*(?![\w(])|\\(?=[%$&_])")
_ITALICS = re.compile(r"(?<!\S)_([^\W_][^_\n]{0,200}+)_(?!\w)")
_INLINE_MATHS = re.compile(r"(?<![\\$])\$++((?:[^$\\]|\\.)++)\$++(?![0-9])")
_VARIANTS = str.maketrans("‐‑‒–—−‘’ʼ“”„«»", '------\'\'\'"""""', "\u200b\u00ad\ufeff")
_ARTICLE = re.compile(r"(?:an?|the) (?=\w\w)")
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which|who)\b| [-–—] (?:it|the|this)\b")
_VERDICT_WORD = re.compile(
    r"\W*+(yes|no|true|false)\**(?:[.,!:;]| [-–—]|\n| (?=it (?:is|does|was|can)))"
    r"(?! or\b|[^.\n]{0,200}\bbut [^.\n]{0,50} is (?!\1)(?:yes|no|true|false)\.)",
    re.IGNORECASE,
)
_COPULA = re.compile(
    r" (?:is|are|was|were|would be)(?: (?:called|known as|named|\w+ (?:by|in|on)))?:? "
    r"|^(?:I (?:believe|think) i|I)t['’]s |^(?:So|Thus|Therefore), (?=\S++$)"
    r"|^(?:Label|Sentiment|Category|Class(?:ification)?|Verdict|Result): "
)
_SUBJECT = re.compile(r"(?:It|That|The [a-z]++(?: [a-z]++)??) (?:is|was) ")
_GREETING = re.compile(r"(?:(?:Sure|Certainly|Of course|(?:Great|Good) question)[!.]\s++(?=\w))*+")
_APPOSITION = re.compile(r"(?<=\w), an? (?=[a-z])")
_WHEN_TOO = re.compile(r"(?<=[\w*]),? (?:and (?:was )?(?:first )?[a-z]+ed )?in \**[0-9]{4}\**\.?$")
_QUALIFIED_BOLD = re.compile(r"\b(?:before|after|than|near|unlike|partly|partially) \*\*|\w\*\*['’]s\b")
_UP_TO_A_PREPOSITION = re.compile(r"(?:[a-z]++ ){1,4}?(?:of|as) ")
_LINKING = frozenset({"a", "an", "the", "in", "on", "at", "by", "of", "to"})
_HEDGE = re.compile(r"\b(?:or|not|either|neither|maybe|perhaps)\b|n['’]t\b")
_DOUBT = re.compile(r"\b(?:incorrect|wrong|possibly|actually|alternatively|otherwise|unless)\b|^no\W")
_CONTRAST = re.compile(r"(?<=\*\*),? not\b|, (?:al)?though\b|, whereas\b")
_EMOJI = re.compile(r"(?<=\w)[.!]? [\U0001F1E6-\U0001FAFF✅✓✔\uFE0F]{1,8}$")
_WORD = re.compile(r"\w{3,}")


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
    """The answer may add a gloss in brackets, as in "Oslo (Norway)", but no second guess."""
    got, wanted = normalized(answer), normalized(expected)
    bare, bracket, gloss = got.rpartition(" (")
    is_glossed = bracket and gloss.endswith(")") and not (_HEDGE.search(gloss) or _DOUBT.search(gloss))
    readings = {got, without_preposition(got), _EMOJI.sub("", got), normalized(bare) if is_glossed else got}
    if (subject := _SUBJECT.match(answer)) and not _DOUBT.search(subject[0]):
        readings.add(normalized(answer[subject.end() :]))
    if expected.strip()[:1].isupper() and not (got + wanted).isascii():
        # A name is the same without its accents. Another word, such as `está`, may not be.
        readings, wanted = set(map(without_accents, readings)), without_accents(wanted)
    return in_one_spelling(wanted) in map(in_one_spelling, readings)


def is_same_given(question: str, answer: str, accepted: Sequence[str]) -> bool:
    """`3 yards` for `3`, `3` for `3 yards` or `Oslo, Norway` for `Oslo`, if the question says the rest."""
    got, wanted = normalized(answer), map(normalized, accepted)
    if alone := count_alone(got, question) or place_alone(got, question):
        return any(is_same_text(alone, each) for each in accepted)
    counts = (count_alone(each, question, unit_asked_for=True) for each in wanted)
    return in_one_spelling(got) in map(in_one_spelling, filter(None, counts))


def marked_text(reply: str, question: str) -> ReadAnswer:
    """Letter for letter: a box, a tag, an answer line or a lone code block, or else the whole reply."""
    reply = own_turn(reply, question)
    found = [each for each in declarations(reply) if each.rule in ("box", "tag", "answer_line")]
    if corrected := after_admission(reply, found, lambda rest: ReadAnswer(rest, "correction")):
        return corrected
    if answer := declared_answer(reply, found, lambda declaration: _as_marked(declaration, reply)):
        return answer
    blocks = fenced_blocks(reply)
    if len(blocks) == 1 and blocks[0].closed:
        return ReadAnswer(blocks[0].code(reply), "code_block")
    return ReadAnswer(reply.lstrip("\n"), "whole_reply")


def _as_marked(declaration: Declaration, reply: str) -> str | None:
    if declaration.closed:
        return _TEXT_COMMAND.sub(r"\1", declaration.text)
    # An answer that goes on in the next line is taken with it, or a wrong second line would go unseen.
    rest = reply[declaration.end :].partition("\n\n")[0].partition("\n```")[0]
    text = (declaration.text + rest).strip().removesuffix("**")
    return (text[1:-1] if re.fullmatch("`[^`]++`", text) else text) or None


def short_text_in(reply: str, question: str) -> ReadAnswer:
    reply = _GREETING.sub("", standing_text(reply, question), count=1)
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
    if closed and "**" not in rest and not _HEDGE.search(rest) and not re.match(r"\W*+and\b|['’]s\b", rest):
        return bold
    word = _VERDICT_WORD.match(first)
    return word[1] if word else _REASON.split(first, maxsplit=1)[0] or None


def _new_part(sentence: str, question: str) -> str:
    """Of "The capital is Oslo" or "Oslo is the capital", the side that does not repeat the question."""
    sentence = _CONTRAST.split(sentence, maxsplit=1)[0]
    if _HEDGE.search(sentence) or _QUALIFIED_BOLD.search(sentence):
        return sentence
    asked = question.casefold()
    if (more := _APPOSITION.search(sentence)) and _COPULA.search(sentence, 0, more.start()):
        sentence = sentence[: more.start()]
    if re.search(r"\bwho\b", asked):
        sentence = _WHEN_TOO.sub("", sentence)
    bold = bold_parts(sentence)
    if len(bold := [part for part in bold if part.casefold() not in asked] or bold) == 1:
        return bold[0]
    clause = _REASON.split(sentence, maxsplit=1)[0]
    sides = _COPULA.split(clause, maxsplit=1)
    if len(sides) < 2:
        return _less_the_question(clause, question)
    left, right = (sum(word in asked for word in _WORD.findall(side.casefold())) for side in sides)
    if right > left and right > 1 and (" or " in asked or normalized(sides[0]) not in asked):
        return sides[0]
    # As in "Botany is the study of plants", asked "Botany is the study of what?".
    lead = _UP_TO_A_PREPOSITION.match(sides[1])
    return sides[1][lead.end() :] if lead and stems(lead[0]) <= stems(asked) else sides[1]


def _less_the_question(clause: str, question: str) -> str:
    """The `Ibsen` of "Ibsen wrote Peer Gynt", where the rest is the question over again."""
    if echo(clause, question) < 0.75:
        return clause
    asked, words = stems(request_in(question)) | set(question.casefold().split()), clause.split()
    bare = [word.strip('*_.,"').casefold() for word in words]
    new = [at for at, word in enumerate(bare) if not (word in _LINKING or (stems(word) or {word}) <= asked)]
    return " ".join(words[new[0] : new[-1] + 1]) if new else clause
