"""Trying a challenge before it is published, on its own answers and on an empty one."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from runstone.engine.authoring.folder import Folder
from runstone.engine.authoring.needed_modules import import_probes
from runstone.engine.authoring.own_answers import solutions_in
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tasks.findings import TaskFindings
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import PYTHON_SANDBOX_TYPES, Challenge
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import Candidate, InvalidJudgment, last_line, quoted
from runstone.engine.judging.instruments import AskRubric
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure

Execute = Callable[[Execution], Awaitable[Outcome]]

_LIST_IT = "List its package in blueprint.packages."
# An empty reply is never run, so it would show nothing. This is the least that is, as a program or as a body.
_EMPTY_PROGRAM = "```python\n    pass\n```"


class Tryout(Struct):
    """A case is tried on its solution or, with none, on its expected answer. `untried` counts the rest."""

    solution_tried: int = 0
    solution_passed: int = 0
    expected_tried: int = 0
    expected_passed: int = 0
    untried: int = 0
    empty_answer_passes: list[str] = []
    tasks: list[TaskFindings] = []
    # Each one's name and version.
    packages: list[str] = []


def why_it_cannot_be_tried(challenge: Challenge) -> str | None:
    if challenge.judge.judge_model:
        return "a rubric needs calls to its judge model"
    if challenge.sandboxed and challenge.blueprint.sandbox_type not in PYTHON_SANDBOX_TYPES:
        return f"the {challenge.blueprint.sandbox_type} sandbox cannot run here"
    return None


async def try_out(folder: Folder, problems: Problems, *, empty_too: bool, recorded: Wheels = ()) -> Tryout:
    """In this machine's sandbox, where it needs one, with the `recorded` wheels if they fit that.

    Raises SandboxUnavailable, WorkspaceUnavailable or PackagesUnavailable.
    """
    if folder.challenge.blueprint.has_workspace:
        return await _try_tasks(folder, problems, advises=empty_too)
    if not folder.challenge.needs_runtime:
        return await _Trier(folder, problems, None, empty_too=empty_too).try_all(lanes=1)
    from runstone.engine.home import home
    from runstone.engine.settings import load_settings
    from runstone.sandbox.python.pool import open_sandbox

    async with open_sandbox(load_settings(home()).sandbox, installation="challenge-check") as sandbox:
        packages = folder.challenge.blueprint.packages
        wheels = await sandbox.packages.wheels_for(packages, recorded) if packages else ()
        async with sandbox.session("challenge-check", wheels) as session:
            tryout = await _Trier(folder, problems, session.run, empty_too=empty_too).try_all(sandbox.slots)
    tryout.packages = [wheel.release for wheel in wheels]
    return tryout


async def _try_tasks(folder: Folder, problems: Problems, *, advises: bool) -> Tryout:
    from runstone.engine.authoring.tasks.checking import check_tasks
    from runstone.engine.home import home
    from runstone.engine.settings import load_settings
    from runstone.sandbox.workspace.provider import open_workspaces

    challenge = folder.challenge
    tasks = [(case, folder.task_solutions.get(case.id)) for case in challenge.cases]
    async with open_workspaces(load_settings(home()).workspace, installation="challenge-check") as workspaces:
        found = await check_tasks(workspaces, challenge.blueprint, tasks, advises=advises)
    for each in found:
        if each.problem:
            problems.add(each.id, each.problem)
    if all(each.nothing_passes for each in found):
        problems.add(found[0].id, "doing nothing passes every task")
    return Tryout(
        solution_tried=sum(each.solution_passes is not None for each in found),
        solution_passed=sum(bool(each.solution_passes) for each in found),
        untried=sum(solution is None for _, solution in tasks),
        empty_answer_passes=[each.id for each in found if each.nothing_passes],
        tasks=found,
    )


class _Trier:
    """It also serves as the judge's instruments."""

    def __init__(self, folder: Folder, problems: Problems, run: Execute | None, *, empty_too: bool) -> None:
        self._folder, self._problems, self._run, self._empty_too = folder, problems, run, empty_too
        self._challenge, self._evaluator = folder.challenge, Evaluator(folder.challenge)
        self._tryout = Tryout()
        self._solutions: dict[str, Candidate] = {}
        self._passed_empty: set[str] = set()

    async def try_all(self, lanes: int) -> Tryout:
        folder, challenge, problems = self._folder, self._challenge, self._problems
        if self._run:
            await self._look_for_modules()
        if folder.solution:
            with problems.at(folder.solution.name):
                self._solutions = solutions_in(folder.solution, challenge, problems)
        await self._try_examples()
        waiting, faults = enumerate(challenge.cases), dict[int, str]()

        async def lane() -> None:
            for index, case in waiting:
                if fault := await self._fault_of(case):
                    faults[index] = fault

        await asyncio.gather(*(lane() for _ in range(lanes)))
        for index in sorted(faults):
            problems.add(folder.places[index], faults[index])
        self._tryout.empty_answer_passes = [c.id for c in challenge.cases if c.id in self._passed_empty]
        if len(self._passed_empty) == len(challenge.cases):
            problems.add(folder.places[0], "an empty answer passes every case")
        return self._tryout

    async def run_program(self, execution: Execution) -> Outcome:
        assert self._run
        return await self._run(execution)

    run_checker = run_program

    async def ask_judge(self, ask: AskRubric) -> Reply:
        raise InvalidJudgment("A tryout calls no judge model.")

    async def _try_examples(self) -> None:
        """A reply that the judge would fail teaches the model to fail."""
        few_shot = None if self._challenge.needs_runtime else self._challenge.few_shot
        for example in few_shot.examples if few_shot else ():
            if example.expected is None or any(self._challenge.judge.case_faults(example)):
                continue
            with self._problems.at(f"the example {quoted(example.id or example.prompt or '')}"):
                try:
                    verdict = await self._verdict_on(Reply(example.reply or ""), example)
                except InvalidJudgment as failure:
                    raise InvalidInput(f"its reply could not be judged. {failure}") from None
                if not verdict.passed:
                    raise InvalidInput(f"its reply fails. {verdict.reason}")

    async def _look_for_modules(self) -> None:
        for module, place, execution in import_probes(self._folder):
            outcome = await self.run_program(execution)
            if (error := last_line(outcome.stderr)).startswith(("ModuleNotFoundError", "ImportError")):
                self._problems.add(
                    place, f"it imports {module}, which the sandbox lacks. {error}. {_LIST_IT}"
                )

    async def _fault_of(self, case: Case) -> str | None:
        tried = "an empty answer"
        try:
            empty = Reply(_EMPTY_PROGRAM if self._challenge.sandboxed else "")
            if self._empty_too and (await self._verdict_on(empty, case)).passed:
                self._passed_empty.add(case.id)
            tried = "the solution" if case.id in self._solutions else "its expected answer"
            verdict = await (
                self._on_solution(case) if case.id in self._solutions else self._on_expected(case)
            )
        except (InvalidJudgment, SandboxFailure) as failure:
            return f"{tried} could not be judged. {failure}"
        return (
            None
            if verdict is None or verdict.passed
            else f"{tried} fails {quoted(case.id)}. {verdict.reason}"
        )

    async def _on_solution(self, case: Case) -> Verdict:
        self._tryout.solution_tried += 1
        verdict, _ = await self._evaluator.judge(case, self._solutions[case.id], self)
        self._tryout.solution_passed += verdict.passed
        return verdict

    async def _on_expected(self, case: Case) -> Verdict | None:
        judge = self._challenge.judge
        replies = [] if self._challenge.sandboxed else judge.expected_replies(case)
        by_checker = judge.runs_code
        verdicts = []
        for reply in replies[: 1 if by_checker else None]:
            try:
                verdicts.append(await self._verdict_on(reply, case))
            except InvalidJudgment:
                if not by_checker:
                    raise
            if verdicts and verdicts[-1].passed:
                break
        passed = bool(verdicts and verdicts[-1].passed)
        # What a checker is given as `expected` need not be an answer, so its refusal shows nothing.
        if not verdicts or (by_checker and not passed):
            self._tryout.untried += 1
            return None
        self._tryout.expected_tried += 1
        self._tryout.expected_passed += passed
        return verdicts[-1 if passed else 0]

    async def _verdict_on(self, reply: Reply, case: Case) -> Verdict:
        verdict, _ = await self._evaluator.judge(case, self._evaluator.read(reply, [case]), self)
        return verdict
