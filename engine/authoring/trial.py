"""Trying a challenge before it is published, with its reference solution and with an empty answer."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from msgspec import Struct

from runstone.engine.authoring.answers import read_answers
from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.folder import Folder
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import ROW_FORMATS, row_format
from runstone.engine.authoring.validation import MAX_TEXT_BYTES
from runstone.engine.domain.challenge import Case, Challenge, group_into_tasks
from runstone.engine.domain.generation import Reply
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.evaluator import AskRubric, Candidate, InvalidJudgment
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure

Run = Callable[[Execution], Awaitable[Outcome]]

# An empty reply is never run, so it would show nothing. This is the least that is, as a program or as a body.
_EMPTY_PROGRAM = "```python\n    pass\n```"


class Trial(Struct):
    solution_tried: int = 0
    solution_passed: int = 0
    empty_answer_passes: list[str] = []


class _Instruments:
    def __init__(self, run: Run | None) -> None:
        self._run = run

    async def run_program(self, execution: Execution) -> Outcome:
        assert self._run
        return await self._run(execution)

    run_checker = run_program

    async def ask_judge(self, ask: AskRubric) -> Reply:
        raise InvalidJudgment("A trial calls no judge model.")


async def try_out(folder: Folder, problems: Problems, run: Run | None = None, lanes: int = 1) -> Trial:
    """`run` executes in a sandbox, which only a sandbox challenge needs."""
    challenge, trial, instruments = folder.challenge, Trial(), _Instruments(run)
    empty = Evaluator(challenge).read(
        Reply(_EMPTY_PROGRAM if challenge.sandboxed else ""), challenge.cases[:1]
    )
    solutions = {}
    if folder.solution:
        with problems.at(folder.solution.name):
            solutions = dict(_solutions(challenge, folder.solution, problems))
    cases = enumerate(challenge.cases)
    faults: dict[int, str] = {}
    passed_empty = set()

    async def lane() -> None:
        for index, case in cases:
            tried = "an empty answer"
            try:
                if (await Evaluator(challenge).judge(case, empty, instruments))[0].passed:
                    passed_empty.add(case.id)
                if solution := solutions.get(case.id):
                    tried = "the solution"
                    trial.solution_tried += 1
                    verdict, _ = await Evaluator(challenge).judge(case, solution, instruments)
                    trial.solution_passed += verdict.passed
                    if not verdict.passed:
                        faults[index] = f"the solution fails {quoted(case.id)}. {verdict.reason}"
            except (InvalidJudgment, SandboxFailure) as failure:
                faults[index] = f"{tried} could not be judged. {failure}"

    await asyncio.gather(*(lane() for _ in range(lanes)))
    for index in sorted(faults):
        problems.add(folder.places[index], faults[index])
    trial.empty_answer_passes = [case.id for case in challenge.cases if case.id in passed_empty]
    if len(passed_empty) == len(challenge.cases):
        problems.add(folder.places[0], "an empty answer passes every case")
    return trial


def _solutions(challenge: Challenge, path: Path, problems: Problems) -> Iterator[tuple[str, Candidate]]:
    """A file of answers by case id, or any other file as the one answer to every task."""
    if row_format(path) not in ROW_FORMATS:
        text = read_text(path, MAX_TEXT_BYTES)
        is_program = challenge.sandboxed and path.suffix == ".py"
        candidate = (
            Candidate(text, text, "whole_reply")
            if is_program
            else Evaluator(challenge).read(Reply(text), challenge.cases[:1])
        )
        yield from ((case.id, candidate) for case in challenge.cases)
        return
    answers = read_answers(path)
    for task in group_into_tasks(challenge):
        yield from _answered(challenge, task, answers)
    known = {case.id for case in challenge.cases}
    for case_id in answers:
        if case_id not in known:
            problems.add(path.name, f"there is no case {quoted(case_id)}")


def _answered(challenge: Challenge, task: list[Case], answers: dict[str, str]) -> list[tuple[str, Candidate]]:
    """Cases that share a task share its answer, so one of them is enough to name."""
    text = next((answers[case.id] for case in task if case.id in answers), None)
    if text is None:
        return []
    candidate = Evaluator(challenge).read(Reply(text), task)
    return [(case.id, candidate) for case in task]
