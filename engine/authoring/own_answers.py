"""The answers that a challenge must pass: its reference solution, or else what its cases expect."""

from pathlib import Path

from runstone.engine.authoring.answers import read_answers
from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.limits import MAX_TEXT_BYTES
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import ROW_FORMATS, row_format
from runstone.engine.domain.challenge import Challenge, group_into_tasks
from runstone.engine.domain.generation import Reply
from runstone.engine.judging.candidate import Candidate, quoted
from runstone.engine.judging.step import Evaluator


def solutions_in(path: Path, challenge: Challenge, problems: Problems) -> dict[str, Candidate]:
    """By case id. The file has answers by case id, or is the one answer to every task."""
    evaluator, tasks = Evaluator(challenge), group_into_tasks(challenge)
    if row_format(path) in ROW_FORMATS:
        answers = read_answers(path)
    else:
        text = read_text(path, MAX_TEXT_BYTES)
        if challenge.sandboxed and path.suffix == ".py":
            return dict.fromkeys((case.id for case in challenge.cases), Candidate(text, text, "whole_reply"))
        answers = {task[0].id: text for task in tasks}
    solutions: dict[str, Candidate] = {}
    for task in tasks:
        # Cases that share a task share its answer, so one of them is enough to name.
        answer = next((answers[case.id] for case in task if case.id in answers), None)
        if answer is not None:
            solutions |= dict.fromkeys((case.id for case in task), evaluator.read(Reply(answer), task))
    for case_id in answers:
        if case_id not in solutions:
            problems.add(path.name, f"there is no case {quoted(case_id)}")
    return solutions
