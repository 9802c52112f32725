"""The option that a reply chooses."""

import re
from collections.abc import Iterator
from functools import partial

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.asking import echo, request_in
from runstone.engine.judging.reading.clauses import main_clause, only_supposes
from runstone.engine.judging.reading.declared import (
    Declaration,
    declarations,
    declared_answer,
    require_one,
)
from runstone.engine.judging.reading.options import NEGATION, OPTION_LINE, Options, starts_with_a_letter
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
from runstone.engine.judging.reading.short_text import without_markup

_WINDOW = 6_000
_LINE = 600
_RIGHT = r"(?:correct|right|best|closest|most \w++)"
_ENDORSES = re.compile(
    rf"\b(?=[bcimort应选])(?:(?:{_RIGHT}|true) (?:option|choice|statement|response|one|letter|match)\b"
    r"[^.\n:]{0,60}?(?: is| would be|:| →)|I(?: would| will|['’]d|['’]ll)? (?:choose|pick|select|go with|say)"
    r"|I(?: a|['’])m going with|应?选择?(?= ?[A-Z])"
    r'|(?<=")(?:choice|option)":'
    r"|(?:correspond(?:s|ing) to|match(?:es|ing))(?= \**(?:option|choice|answer|\()))[*_:\s]*+",
    re.IGNORECASE,
)
_IS_RIGHT = re.compile(
    rf"(?<![\w'’])([A-Z])\)?\** (?:is|seems(?: to be)?|(?=the)) ?(?:also |the )?"
    rf"(?:{_RIGHT}|answer|one\.)(?!\w|, but I (?:can|wo)(?:no|n?['’])t)"
    r"|^[ *#|-]*+\(?([A-Z])(?=[.):]|\** \|).{0,300}?(?:[✅✓✔]|[-–—:.(|][ *]*+[Cc]orrect\b)",
    re.MULTILINE,
)
# Each ends just before the letter of "B is correct".
_NOT_ASSERTED = re.compile(
    r"(?i:\b(?:if|whether|nor"
    r"|(?:myth|false|wrong|(?<!no )doubt|untrue)(?: that)?|(?:not|n['’]t) \w++(?: that)?)"
    r"|n['’]t (?:think|believe)(?: that)?|(?P<conceded>\b(?:al)?though)) (?:[Oo]ption )?[(*]*+$"
)
_ONE_OF_TWO = re.compile(r"\b([A-Z])[)*]*+ or (?:option )?[(*]*+$")
_NEARLY = re.compile(r"\b(?:exact|perfect|precise|quite|entirely|fully)")
_ONLY_LOOKS = re.compile(r"(?i)\b(?:look at|consider|check|examine|evaluate) (?:option|choice) \W?\w\W*+$")
_RANKS = re.compile(r"\b(?:than|second|third|next|after|less|least|unlike|except|but|also|or)\b")
_TURNS = re.compile(r"(?i)\b(?:but|however|actually|instead|or|also|too)\b")
_IS_THIS_OPTION = re.compile(r"([^.\n*]{1,200}) is:?\s++\*\*(\(?[A-Z][.)] [^*\n]{1,300}+)\*\*(?:\.|\n)")
_SYMBOLS = re.compile(r"[\s#>✅✓✔👉➡→\uFE0F]*+")
_DISCUSSES = re.compile(r".{1,12} is |(?:Options|Choices) [A-Z]\b.{1,30} are ")
_STATES = re.compile(r"\b(?:is|are|was|were|be|[Ii]t['’]s)\b|[=:]")
_IS_THE_ANSWER = re.compile(
    r"(?:(?:Hence|Thus|So|Therefore),? )?(.+) is the (?:(?:\w+ )?answer|(?:correct|right|best) "
    r"(?:choice|option))(?: here)?\.?"
)
_ASKS_FOR_THE_FALSE = re.compile(r"(?i)\b(?:false|incorrect|untrue|not (?:true|correct))\b")
_IS_FALSE = re.compile(
    r"(?:^|[.,] |\n)\W*+(?:(?:[Ss]tatement|[Oo]ption|[Oo]nly|and) )?\(?([A-Z])\)?\** is (?:false"
    r"|untrue|not true)"
    r"|\b(?:false|incorrect) (?:statement|one|claim) is:?\W++([A-Z])(?![\w ])"
)


def choice_in(reply: str, question: str, choices: tuple[str, ...]) -> ReadAnswer:
    """Its letter. Raises NoAnswer."""
    options, reply = Options(choices, question), standing_text(reply, question).strip("`\n")
    found, by_letter = declarations(reply), partial(_by_letter, options)
    answer = (
        after_admission(reply, found, partial(_corrected, options))
        or declared_answer(reply, with_replacement(reply, found), by_letter, first_phrase_stands=True)
        or declared_answer(reply, [*_endorsements(reply)], by_letter)
        or declared_answer(reply, found, partial(_by_text, options))
        or _opening(options, reply)
        or _called_right(options, reply)
        or _called_false(options, reply, question)
        or _stated_first(options, reply)
        or _conclusion(options, reply)
        or _restated(options, reply, question)
    )
    if answer is None:
        raise NoAnswer("The reply chooses no option.")
    return answer


def _corrected(options: Options, rest: str) -> ReadAnswer:
    endorsed = declared_answer(rest, [*_endorsements(rest)], partial(_by_letter, options))
    if answer := endorsed or _called_right(options, rest) or _conclusion(options, rest):
        return answer
    raise NoAnswer("The reply takes its answer back.")


def _by_letter(options: Options, declaration: Declaration) -> str | None:
    text = without_markup(declaration.text[:_LINE])
    if letter := options.leading(text):
        return letter
    if declaration.rule == "correction":
        return _by_text(options, declaration)
    if letter := _by_text(options, declaration):
        # In passing, "the answer is 12" is often the result of a sum, and no choice yet.
        return letter if declaration.firm else None
    sentence = (sentences(text) or [""])[0]
    letter = options.named(sentence)
    if not letter and declaration.firm and declines(sentence):
        raise NoAnswer("The reply says that it has no answer.")
    return letter


def _by_text(options: Options, declaration: Declaration) -> str | None:
    text = declaration.text[:_LINE]
    return options.with_text(text) or options.with_text((sentences(text) or [""])[0])


def _endorsements(reply: str) -> Iterator[Declaration]:
    """As in "the best option is" and "I would choose"."""
    for phrase in [*_ENDORSES.finditer(reply, max(0, len(reply) - _WINDOW))][-8:]:
        text = reply[phrase.end() : phrase.end() + _LINE].partition("\n")[0]
        if not NEGATION.search(reply[max(0, phrase.start() - 12) : phrase.start()]):
            yield Declaration(*phrase.span(), "answer_phrase", text, firm=False)


def _opening(options: Options, reply: str) -> ReadAnswer | None:
    """A reply that starts with its choice, and is not going through the options one by one."""
    first, _, rest = reply[:_WINDOW].partition("\n")
    line = without_markup(_SYMBOLS.sub("", first[:_LINE], count=1))
    if (line.startswith("(a) ") and not options.with_text(line[4:])) or _DISCUSSES.match(line):
        return None
    letter = options.leading(line) or options.with_text(line)
    later = [each for each, _ in OPTION_LINE.findall(rest)]
    if letter is None or (
        letter == "A" and "B" in later and not re.search(r"(?i)\bwhy\b|other options", rest)
    ):
        return None
    if next_line := OPTION_LINE.match(rest.lstrip()):
        require_one(letter, next_line[1])
    return ReadAnswer(letter, "opening")


def _called_right(options: Options, reply: str) -> ReadAnswer | None:
    """As in "Option C is correct"."""
    tail, letters = reply[-_WINDOW:], []
    for found in _IS_RIGHT.finditer(tail):
        lead = tail[max(0, found.start() - 80) : found.start()]
        doubt = _NOT_ASSERTED.search(lead)
        # "None fits exactly, though B is closest" chooses B. "None is right, although B is close" does not.
        if not doubt or (doubt["conceded"] and _NEARLY.search(lead)):
            letters += [found[1] or found[2], *_ONE_OF_TWO.findall(lead)]
    letters = [letter for letter in letters if letter in options.letters]
    require_one(*letters)
    return ReadAnswer(letters[0], "answer_phrase") if letters else None


def _called_false(options: Options, reply: str, question: str) -> ReadAnswer | None:
    """As in "Statement B is false", where the false one was asked for."""
    if not _ASKS_FOR_THE_FALSE.search(request_in(question)):
        return None
    letters = [
        each for pair in _IS_FALSE.findall(reply[-_WINDOW:]) if (each := "".join(pair)) in options.letters
    ]
    require_one(*letters)
    return ReadAnswer(letters[0], "answer_phrase") if letters else None


def _stated_first(options: Options, reply: str) -> ReadAnswer | None:
    """As in "The next step is **B. Wait**.", after which the reply only goes through the others."""
    first = _IS_THIS_OPTION.match(reply)
    if not first or NEGATION.search(first[1]) or takes_back(reply) or concludes(closing_sentences(reply)[0]):
        return None
    return ReadAnswer(letter, "opening") if (letter := options.leading(first[2])) else None


def _restated(options: Options, reply: str, question: str) -> ReadAnswer | None:
    """A short reply that starts by asserting one option's text, in the question's words."""
    first, *others = (sentences(reply) if len(reply) <= _LINE else None) or [""]
    if not reply.endswith((".", "!")) or declines(reply) or takes_back(reply):
        return None
    if others and (
        echo(first, question) < 0.75 or any(concludes(each) or _TURNS.search(each) for each in others)
    ):
        return None
    letter = _asserted(options, main_clause(first), question) or _asserted(options, first, question)
    return ReadAnswer(letter, "opening" if others else "whole_reply") if letter else None


def _asserted(options: Options, clause: str, question: str) -> str | None:
    asks_for_the_exception = re.search(r"(?i)\bnot\b", request_in(question)) is not None
    if options.negates(clause) or asks_for_the_exception != bool(NEGATION.search(clause)):
        return None
    if any(word not in question for word in _RANKS.findall(clause)) or only_supposes(clause):
        return None
    in_bold = options.with_text(bold[0]) if len(bold := bold_parts(clause)) == 1 else None
    return in_bold or options.mentioned(clause) if echo(clause, question) >= 0.5 else None


def _conclusion(options: Options, reply: str) -> ReadAnswer | None:
    closing = [without_markup(sentence[-_LINE:]) for sentence in closing_sentences(reply)[:4]]
    if not closing or is_looping(reply) or declines(last := closing[0]) or _ONLY_LOOKS.search(last):
        return None
    if len(last) < 5:
        letter = options.leading(last) if last.upper() == last else None
    elif starts_with_a_letter(last) and any(map(starts_with_a_letter, closing[1:])):
        letter = None
    elif (letter := options.named(last)) is None and not NEGATION.search(last):
        if stated := _IS_THE_ANSWER.fullmatch(last):
            letter = options.with_text(stated[1])
        elif len(closing) == 1 or concludes(last):
            letter = options.with_text(_STATES.split(last)[-1])
    return ReadAnswer(letter, "conclusion") if letter else None
