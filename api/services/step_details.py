"""A step with its case, its program and the turns that came before its prompt."""

from runstone.api.platform import Platform
from runstone.api.views.steps import Step, StepDetail
from runstone.engine.catalog.assignment import load_evaluator, load_tasks
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.privacy import Access
from runstone.engine.errors import WrongState
from runstone.engine.judging.step import Evaluator


class StepDetails:
    """Of one episode's steps. Its tasks are gone through once, for however many steps."""

    def __init__(self, platform: Platform, access: Access) -> None:
        self._platform, self._access = platform, access
        self._suite: Suite | None = None
        self._task_of: dict[str, list[Case]] = {}

    async def of(self, step: Step) -> StepDetail:
        if step.visibility == "private" and not self._access.sees_everything:
            return StepDetail(step)
        try:
            return await self._with_its_case(step)
        except WrongState:
            return StepDetail(step)  # The cases were erased, and the step is still worth reading.

    async def _with_its_case(self, step: Step) -> StepDetail:
        log, episode_id, spec = self._platform.log, self._access.summary.id, self._access.summary.spec
        suite = self._suite = self._suite or await self._platform.challenges.suite(spec.challenge)
        case, program, source = suite.by_id[step.case_id], None, None
        if step.answer is not None and suite.challenge.sandboxed:
            evaluator = await load_evaluator(log, suite, episode_id, spec)
            if not self._task_of:
                tasks = await load_tasks(log, suite, episode_id, spec)
                self._task_of = {each.id: task for task in tasks for each in task}
            candidate = await evaluator.read_aside(Reply(step.answer), self._task_of[case.id])
            program, execution = candidate.program, evaluator.execution_for(case, candidate)
            if program and execution and execution.source.strip() != program.encode().strip():
                source = execution.source.decode()
        earlier = Evaluator(suite.challenge, spec.environment.evaluator).messages([case])[:-1]
        return StepDetail(
            step, program, case.input, case.expected, case.check, case.also_accepted, source, earlier
        )
