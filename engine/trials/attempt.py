"""The life of a trial on one worker: its workspace is opened and restored, its agent works, and tests grade.

Whatever is on record already is never bought or decided again.
"""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.background import in_background
from runstone.engine.catalog.assignment import Assignment
from runstone.engine.catalog.skills import is_skill_of
from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.domain.events import Event, trial
from runstone.engine.domain.trial.rules import Order, order_of
from runstone.engine.domain.verdict import Reward
from runstone.engine.errors import WrongState
from runstone.engine.gateway.channel import in_full
from runstone.engine.gateway.gateway import Gateway
from runstone.engine.halting import Halt, Halted
from runstone.engine.node import Node
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.running.base_attempt import BaseAttempt
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.engine.trials.images import PinnedImages
from runstone.engine.trials.tool_loop import tool_loop
from runstone.engine.trials.work import Work
from runstone.sandbox.workspace.provider import Workspaces
from runstone.sandbox.workspace.results import (
    BadImage,
    CannotRegrade,
    Changes,
    Grading,
    WorkspaceLost,
    WorkspaceUnavailable,
)
from runstone.sandbox.workspace.task import TaskFile, TaskImages, TaskSetting
from runstone.sandbox.workspace.workspace import Workspace


class Equipment(NamedTuple):
    """What a worker has for all its trials."""

    node: Node
    gateway: Gateway
    workspaces: Workspaces
    images: PinnedImages


class Unworkable(Exception):
    """The trial pauses, and its step fails with this code."""

    def __init__(self, code: str, message: str | None = None) -> None:
        super().__init__(code)
        self.code, self.message = code, message


class TrialAttempt(BaseAttempt[TrialJournal]):
    _task: TaskSetting

    def __init__(
        self, equipment: Equipment, episode: Journal, assignment: Assignment, recorder: Recorder[TrialJournal]
    ) -> None:
        state, spec = recorder.journal.state, assignment.spec
        self._budget = equipment.gateway.trial_budget(episode.state, state)
        self._model = equipment.gateway.channel(
            episode.id, spec, spec.model, self._budget, episode.record_loss
        )
        super().__init__(recorder, episode.id, self._model.halt)
        self._equipment, self._episode, self._state = equipment, episode, state
        self._opening = assignment.request(state.opened.draw)
        self._blueprint = assignment.evaluator.definition.blueprint
        self._assignment = assignment
        self._version_digest = spec.challenge.digest
        self._abandoned = Halt()
        self._workspace: Workspace | None = None

    def holdup(self) -> Holdup | None:
        return self._model.waits.holdup()

    async def run(self) -> None:
        """Raises Superseded, or WorkspaceLost. Unless it ended the trial, it is still to be released."""
        async with in_background(obey=self._obey_episode):
            await self._supervise(self._live())
        await self._budget.flush()

    @property
    def _order(self) -> Order:
        return order_of(self._episode.state, self._state)

    def _obey_ending(self) -> None:
        if not self._episode.state.is_open:
            self._model.halt.set()

    async def _obey_episode(self) -> None:
        episode = self._episode.state

        def must_abandon() -> bool:
            self._obey_ending()
            return not episode.is_open and (episode.forced or not episode.landing)

        await self._episode.changed.until(must_abandon)
        self._abandoned.set()
        if self._workspace:
            await self._workspace.close()

    async def _live(self) -> None:
        try:
            self._task = await self._load_task()
            images = await self._images()
            grading = await (self._grade_again(images) if self._state.opened.regrades else self._work(images))
        except Halted:
            if self._model.stopped_by or self._order == "pause":
                self._pause()
        except WorkspaceLost:
            if not self._abandoned.is_set:
                raise
        except ProviderFailure as failure:
            self._pause(failure.code, in_full(failure))
        except Unworkable as problem:
            self._pause(problem.code, problem.message)
        except BadImage as problem:
            self._pause("bad_image", str(problem))
        except CannotRegrade as obstacle:
            self._pause("files_not_kept", str(obstacle))
        except WorkspaceUnavailable as problem:
            self._pause("sandbox_failure", str(problem))
        except WrongState as refusal:
            if refusal.code != "CONTENT_ERASED":
                raise
            self._pause("content_erased", refusal.message)
        else:
            if grading is None:
                return
            if not self._state.opened.regrades:
                # Services that the tests may call are part of the work, and no file holds them.
                complete = grading.changes.complete and not self._task.keep_services
                self._record(trial.FilesKept(self._state.private, complete), grading.changes)
            reward, duration_ms = Reward(grading.reward, grading.problem), round(grading.seconds * 1000)
            graded = trial.TrialGraded(self._state.private, reward, duration_ms)
            self._record(graded, replace(grading, changes=Changes()))

    async def _load_task(self) -> TaskSetting:
        spec, state, keeper = self._assignment.spec, self._state, self._assignment.spec.challenge.owner
        is_foreign = (spec.harness and spec.harness.owner != keeper) or (
            spec.skill and not is_skill_of(spec.skill, keeper)
        )
        # A regrade can bring a run that was begun with no network to a version that has one.
        if spec.regrade and state.private and is_foreign and self._blueprint.network != "none":
            raise Unworkable("network_refused")
        return self._blueprint.assignment(self._assignment.cases_of(state.opened.draw)[0])

    async def _provide_images(self) -> TaskImages:
        return await self._equipment.images.provide(self._version_digest, self._task)

    async def _images(self) -> TaskImages:
        async with self._abandoned.interrupting():
            images = await self._provide_images()
        if images != self._state.images:
            self._record(trial.ImagesUsed(self._state.private, images))
        return images

    @contextlib.asynccontextmanager
    async def _opened(self, images: TaskImages, extra: Sequence[TaskFile] = ()) -> AsyncIterator[Workspace]:
        async with contextlib.AsyncExitStack() as stack:
            # An image's entrypoint and healthcheck may take hours.
            async with self._abandoned.interrupting():
                opening = self._equipment.workspaces.open(self._task, images, extra)
                self._workspace = await stack.enter_async_context(opening)
            yield self._workspace

    async def _work(self, images: TaskImages) -> Grading | None:
        """The container is gone on return, so it never outlives the event that ends its trial."""
        async with self._opened(images) as workspace:
            work = Work(
                self._recorder, self._model, workspace, self._blueprint, self._task.task, self._abandoned
            )
            so_far = await work.restore()
            if not self._state.ending:
                try:
                    ending = await tool_loop(work, self._opening, so_far)
                except (Halted, ProviderFailure):
                    if self._order != "grade_as_it_stands" or self._abandoned.is_set:
                        raise
                    ending = "stopped"
                self._record(trial.WorkEnded(self._state.private, ending))
            async with self._abandoned.interrupting():
                return await workspace.grade()

    async def _grade_again(self, images: TaskImages) -> Grading:
        original = await self._equipment.node.journals.trial(self._state.opened.regrades or "")
        changes = await original.content_at((await original.refresh()).files_at, Changes)
        if changes is None:
            raise WrongState("The files that the agent changed were erased.", code="CONTENT_ERASED")
        async with self._abandoned.interrupting():
            return await self._equipment.workspaces.regrade(self._task, images, changes)

    def _pause(self, code: str | None = None, message: str | None = None) -> None:
        self._record(trial.TrialPaused(self._state.private, code, *self._model.stopped_by or ()), message)

    def _record(self, event: Event, content: object = None) -> None:
        self._recorder.record(event, content)
