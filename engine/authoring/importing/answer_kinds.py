"""What kind of answers a set of open questions has, which decides its judge."""

import re

from runstone.engine.authoring.importing.choices import letters_offered
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.importing.keys import letter_in
from runstone.engine.authoring.json_records import json_or_refusal
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import Case, accepted_by
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges import ComparingJudgeName

_WHOLE = r"(?:0|[1-9][0-9]{0,2}(?:[, ][0-9]{3})+|[1-9][0-9]*)"
_NUMBER = re.compile(rf"[-+]?[$€£]?(?:{_WHOLE}(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?")
_IN_ASCII = str.maketrans("０１２３４５６７８９．，－\u2212\xa0\u2009\u202f", "0123456789.,--   ")
_PADDED_NUMBER = re.compile(r"0[0-9]{1,2}")
_DECIMAL_COMMA = re.compile(r"-?[0-9][0-9. ]*,[0-9]+")
_MATHS = re.compile(
    r"""
      (?<![a-zA-Z:]) \\[a-z]{2,}                # a LaTeX command, and no part of a Windows path
    | [\w)}] \^ [-\w{(\\]                       # a power
    | \A \$ .+ \$ \Z
    | \A -?\d+ / \d+ \Z
    | \A \( -?[\d.]+ ,\ ? -?[\d.]+ [)\]] \Z     # a point or an interval
    | \A (?=.*[a-z]) (?=.*\d) (?=.*.[-+*/=]) (?!.*[a-z]{3}) [-+*/=(). \da-z]+ \Z    # algebra
    """,
    re.VERBOSE,
)
_WORDS = re.compile(r"[^\W\d_]{4}|\A[^\W\d_]{2,}\Z")
_KEY = re.compile(r"\(?[A-J]\)?")
_MAX_WORDS_OF_A_SHORT_ANSWER = 12
_SHARE_THAT_SETS_THE_RULE = 0.9


def kind_of_answers(
    draft: Draft, unknown_columns: list[str], options: ImportOptions, notes: Notes, unreadable: Problems
) -> ComparingJudgeName:
    answers = [case.expected for case in draft.cases if case.expected is not None]
    if any(case.tolerance for case in draft.cases):
        return "math"
    if 2 * sum(map(_names_an_option, draft.cases)) > len(answers):
        return "choice"
    _refuse_keys_without_choices(draft, answers, unknown_columns, options)
    every = [(p, a) for c, p in zip(draft.cases, draft.places, strict=True) for a in accepted_by(c)]
    pads = _are_padded_numbers(answers, draft)
    others = [(p, a) for p, a in every if not (plain_number(a) or (pads and _PADDED_NUMBER.fullmatch(a)))]
    if not others:
        return "numeric"
    is_boxed = any("\\boxed" in solution for solution in draft.solutions.values())
    in_maths = sum(bool(_MATHS.search(answer)) for _, answer in others)
    in_words = sum(bool(_WORDS.search(answer)) and not _MATHS.search(answer) for _, answer in others)
    if is_boxed or (in_maths and (in_maths >= in_words or 5 * in_words < len(every))):
        return "math"
    if all(_DECIMAL_COMMA.fullmatch(answer) for _, answer in others):
        place, answer = others[0]
        raise InvalidInput(
            f"{place}: {quoted(answer)} could be a decimal or a list. Write decimals with a point, "
            "or compare the answers as text with --judge exact"
        )
    if all(
        answer.startswith(("{", "[")) and isinstance(json_or_refusal(answer), dict | list)
        for answer in answers
    ):
        return "json"
    _refuse_prose(answers)
    if len(others) <= (1 - _SHARE_THAT_SETS_THE_RULE) * len(every):
        # Comparing them all as text would fail right answers for the sake of these few.
        for place, answer in others:
            unreadable.add(place, f"{quoted(answer)} is no number, as the rest are; --judge exact takes all")
        return "numeric"
    if len(others) < len(every) / 2:
        notes.add("Answers are compared as text, since these are not plain numbers", *(p for p, _ in others))
    return "exact"


def plain_number(answer: str) -> str | None:
    """`1200` from `1 200.0`. None where the answer is not one number, or could be a list of them."""
    text = answer.translate(_IN_ASCII)
    is_a_list = " " in answer and not re.search(r" 0|\.", answer)
    return re.sub(r"[, ]|\.0+\Z", "", text) if _NUMBER.fullmatch(text) and not is_a_list else None


def _names_an_option(case: Case) -> bool:
    letter = letter_in(case.expected or "")
    asked = [case.prompt or "", case.input or "", *(turn.content for turn in case.messages)]
    return letter is not None and any(letter in letters_offered(text) for text in asked)


def _are_padded_numbers(answers: list[str], draft: Draft) -> bool:
    """AIME writes 25 as 025. A lone `007`, or a string of bits, is a name and must not pass for a number."""
    short = [answer for answer in answers if answer.isdecimal() and len(answer) <= 3]
    has_others = len(set(short)) > 1 or draft.columns.get("prompt") == "problem"
    return (
        len(short) > _SHARE_THAT_SETS_THE_RULE * len(answers)
        and has_others
        and bool(set("".join(short)) - set("01"))
    )


def _refuse_keys_without_choices(
    draft: Draft, answers: list[str], unknown_columns: list[str], options: ImportOptions
) -> None:
    distinct = set(answers)
    are_counts = distinct <= set(map(str, range(-1, 10))) and 0 < 2 * len(distinct) <= len(answers)
    if len(unknown_columns) > 1 and (are_counts or all(map(_KEY.fullmatch, distinct))):
        flags = " ".join(f"--choice-column {name}" for name in unknown_columns)
        raise InvalidInput(
            f"the answers look like keys to choices. Name those, as in {flags}, or add --judge"
        )
    is_explained = options.instructions is not None or options.template
    if (
        (are_counts or distinct == {"0", "1"})
        and draft.columns.get("expected") == "label"
        and not is_explained
    ):
        raise InvalidInput(
            f"the labels {', '.join(sorted(distinct))} look like classes, whose meaning no model can know. "
            "Explain them with --instructions or, if they are plain numbers, add --judge numeric"
        )


def _refuse_prose(answers: list[str]) -> None:
    prose = [
        a
        for a in answers
        if len(a.split()) > _MAX_WORDS_OF_A_SHORT_ANSWER and re.search(r"\w[.!?](\s|\Z)", a)
    ]
    if 2 * len(prose) > len(answers):
        raise InvalidInput(
            f"the answers are prose, such as {quoted(prose[0])}, which a right reply will word otherwise. "
            "Have a model compare them with --judge-model PROVIDER:NAME, or add --judge exact"
        )
