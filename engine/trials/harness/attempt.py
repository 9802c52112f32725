"""An attempt at a trial whose agent is a harness. The rest of its life is that of any trial."""

from functools import partial

from runstone.engine.catalog.harnesses import harness_source
from runstone.engine.domain.events import HarnessRef, trial
from runstone.engine.trials.attempt import TrialAttempt, Unworkable
from runstone.engine.trials.harness.brief import brief_for
from runstone.engine.trials.harness.run import HarnessRun
from runstone.sandbox.harness.images import may_install_as_root
from runstone.sandbox.images.shell import SHELL_IMAGE
from runstone.sandbox.workspace.results import BadImage, Grading
from runstone.sandbox.workspace.task import Setup, TaskImages, TaskSetting, TaskTests, WorkspaceTask


class HarnessAttempt(TrialAttempt):
    @property
    def _harness(self) -> HarnessRef:
        assert self._assignment.spec.harness
        return self._assignment.spec.harness

    async def _load_task(self) -> TaskSetting:
        """Where the challenge has no workspace, the harness gets an empty one, on an image of its choice."""
        node, spec = self._equipment.node, self._assignment.spec
        self._source = await harness_source(node.log, self._harness)
        if not spec.has_workspace:
            image = self._source.image or node.settings.sandbox.image or SHELL_IMAGE
            return TaskSetting(WorkspaceTask(Setup(image, workdir="/app")), TaskTests())
        return await super()._load_task()

    async def _provide_images(self) -> TaskImages:
        has_tests, task, store = (
            self._assignment.spec.has_workspace,
            self._task.task,
            self._equipment.workspaces.images,
        )
        images = await super()._provide_images() if has_tests else None
        try:
            images = images or await super()._provide_images()
            as_root = not has_tests or await may_install_as_root(store, images.agent, task)
            return await self._equipment.images.with_harness(
                images, task.setup, self._harness, as_root=as_root
            )
        except BadImage as problem:
            raise Unworkable("install_failed", str(problem)) from None

    async def _work(self, images: TaskImages) -> Grading | None:
        """Its ending is recorded only with what it left, since a harness cannot be restored to just there."""
        workspaces, python_image = self._equipment.workspaces, self._equipment.node.settings.sandbox.image
        brief, variables = brief_for(self._assignment, self._state.opened.draw)
        async with self._opened(images, brief) as workspace:
            seconds = self._blueprint.trial_seconds(self._task.task)
            run = HarnessRun(self._recorder, self._model, workspace, self._assignment, lambda: self._order)
            relay = partial(workspaces.relay, python_image, workspace)
            outcome = await run.run(self._source.command, variables, seconds, relay)
            async with self._abandoned.interrupting():
                grading = await workspace.grade() if outcome.answer is None else None
        self._record(outcome.ended, outcome.output)
        self._record(trial.WorkEnded(self._state.private, outcome.ending))
        if outcome.answer is not None:
            self._record(trial.AnswerLeft(self._state.private), outcome.answer)
        return grading
