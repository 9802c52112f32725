"""Questions with no list of choices: their judge, their instructions, and the spellings of their answers."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from runstone.engine.authoring.importing.accepted import UNANSWERABLE
from runstone.engine.authoring.importing.answer_kinds import kind_of_answers, plain_number
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.importing.keys import letter_in
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import accepted_by
from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, JsonJudge, MathJudge, NumericJudge
from runstone.engine.judging.maths import boxed_answer

_ASK_FOR_A_NUMBER = "Solve the problem. End your reply with the answer, as a single number."
_WORKED_ANSWER = re.compile(r"(?:#### *|\nA: )(\S+)\s*\Z")
# As ASDiv writes `9 (apples)`.
_WITH_ITS_UNIT = re.compile(r"(-?[0-9][0-9.,/]*+) \((?!\w*(?:illion|thousand|hundred))[^\W\d][^()]{0,40}\)")
_DOLLAR = re.compile(r"(?<!\\)\$")
_MAX_LABELS = 20


def as_questions(
    draft: Draft, unknown_columns: list[str], options: ImportOptions, notes: Notes, unreadable: Problems
) -> None:
    _take_final_answers(draft, may_split=options.judge not in ("contains", "regex"))
    _drop_units(draft, notes)
    is_chosen = options.judge or options.judge_model
    kind = options.judge if is_chosen else kind_of_answers(draft, unknown_columns, options, notes, unreadable)
    instructions = ""
    match kind:
        case "choice":
            draft.kind, draft.judge = "multiple choice", ChoiceJudge()
            _rewrite(draft, lambda answer: letter_in(answer) or answer)
        case "math":
            draft.judge = MathJudge()
            _rewrite(draft, _without_dollars)
        case "json":
            draft.judge, instructions = JsonJudge(), "Give your answer as JSON."
        case "numeric":
            draft.judge, instructions = NumericJudge(), _ASK_FOR_A_NUMBER
            _rewrite(draft, _in_plain_digits)
        case "exact" if not is_chosen:
            draft.judge = ExactJudge(case_sensitive=False, normalize=True)
            instructions = _answers_on_offer(draft)
        case str():
            instructions = "Reply with the answer alone."
    if kind != "math" and any(case.tolerance for case in draft.cases):
        draft.cases = [replace(case, tolerance=None) for case in draft.cases]
        notes.add("The rows' tolerances were left out, since only the math judge takes them")
    # A chat that was written for another tool already says how to answer.
    draft.instructions = "" if draft.columns.get("expected") == "ideal" else instructions
    if draft.columns.get("expected") in ("target", "ideal") and options.judge is None:
        notes.add("The file does not say how its own tool scored it. To match that, choose with --judge")
    if "input" in draft.columns and len({case.prompt for case in draft.cases}) < len(draft.cases):
        notes.add("Each input is shown to the model. If it is a program's stdin, import with --sandbox")


def _take_final_answers(draft: Draft, *, may_split: bool) -> None:
    """Of answers that are worked out in full, the ends are expected and the whole is the solution."""
    finals = [_final_answer(case.expected or "") for case in draft.cases]
    if may_split and 2 * sum(map(bool, finals)) > len(finals):
        draft.kind = "worked solutions"
        draft.solutions = {case.id: case.expected or "" for case in draft.cases}
        draft.cases = [replace(case, expected=end) for case, end in zip(draft.cases, finals, strict=True)]
    # A solution that words its answer otherwise, or has several, would fail through no fault of the case.
    expected = {case.id: case.expected for case in draft.cases}
    draft.solutions = {
        id: text
        for id, text in draft.solutions.items()
        if text.count("\\boxed") <= 1 and _final_answer(text) == expected[id] is not None
    }


def _drop_units(draft: Draft, notes: Notes) -> None:
    with_units = sum(bool(_WITH_ITS_UNIT.fullmatch(case.expected or "")) for case in draft.cases)
    if 2 * with_units > len(draft.cases):
        _rewrite(draft, lambda answer: found[1] if (found := _WITH_ITS_UNIT.fullmatch(answer)) else answer)
        notes.add("The unit in brackets after each number was left out")


def _final_answer(solution: str) -> str | None:
    worked = _WORKED_ANSWER.search(solution[-200:])
    return worked[1] if worked else (boxed_answer(solution) or "").strip() or None


def _answers_on_offer(draft: Draft) -> str:
    """What a model must be told of the answers to have any chance of wording one as it is expected."""
    answers = [case.expected for case in draft.cases if case.expected is not None]
    labels = {answer.casefold() for answer in answers}
    if labels <= {"yes", "no", "true", "false"}:
        return "The answer is yes or no." if labels & {"yes", "no"} else "The answer is true or false."
    if draft.columns.get("expected") == "label" and 1 < len(labels) <= min(_MAX_LABELS, len(answers) / 2):
        return f"The answer is one of: {', '.join(sorted(labels))}."
    otherwise = f' If the text does not say, it is "{UNANSWERABLE}".' if UNANSWERABLE in labels else ""
    return f"Keep the answer as short as it can be.{otherwise}"


def _in_plain_digits(answer: str) -> str:
    """Only a number with spaces or with other digits or signs than ASCII's is spelled anew."""
    return answer if answer.isascii() and " " not in answer else plain_number(answer) or answer


def _without_dollars(answer: str) -> str:
    return _DOLLAR.sub("", answer).strip() if len(_DOLLAR.findall(answer)) % 2 == 0 else answer


def _rewrite(draft: Draft, respelled: Callable[[str], str]) -> None:
    for index, case in enumerate(draft.cases):
        if answers := tuple(dict.fromkeys(map(respelled, accepted_by(case)))):
            draft.cases[index] = replace(case, expected=answers[0], also_accepted=answers[1:])
