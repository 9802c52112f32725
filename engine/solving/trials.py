"""An agent's run: each answer is a trial, which any worker may take. This opens them and waits for them."""

import contextlib
import math
import time
from collections.abc import AsyncIterator
from functools import partial

from msgspec.structs import replace

from runstone.engine.background import in_background
from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.domain.episode.causes import cause
from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.domain.events.trial import TrialOpened, Turn
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.trial import rules
from runstone.engine.domain.trial.answer import reply_in
from runstone.engine.domain.trial.state import TrialState, trial_id
from runstone.engine.errors import NotFound
from runstone.engine.gateway.channel import Channel
from runstone.engine.gateway.trial_budget import forget_costs, share_costs
from runstone.engine.gateway.waits import Occupancy
from runstone.engine.halting import Halted
from runstone.engine.node import Node
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.engine.running.trial_reports import report_of
from runstone.engine.solving.solver import DrawnAnswer, Solver, Unanswerable
from runstone.engine.worker import roster
from runstone.engine.worker.trial_dispatch import Demand, offer_trials
from runstone.sandbox.workspace.task import Setup

# Twice as many trials are kept open as the workers have places for, and at least this many.
MIN_OPEN_TRIALS = 64
REPORT_SECONDS = 5
# A job can be lost, as when a worker that was paused deletes one that another has taken over.
OFFER_AGAIN_SECONDS = 2
# What a task that names no amount is taken to need. Its limit is higher, but few come near it.
USUAL_MEMORY_MB = 512


class Trials(Solver):
    """`channel` makes no call here. It carries why the episode cannot go on, as a trial reports it."""

    def __init__(
        self, node: Node, assignment: Assignment, recorder: Recorder[Journal], channel: Channel
    ) -> None:
        super().__init__(channel.halt)
        self._node, self._assignment, self._recorder, self._channel = node, assignment, recorder, channel
        self._episode, self._state = recorder.journal, recorder.journal.state
        self.under_way = frozenset(self._state.trials_under_way)
        self._reported = dict(self._state.begun)
        self._open: dict[int, TrialJournal] = {}
        self._has_new, self._places = False, 0

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        log, state = self._node.log, self._state
        self._places = sum(offer.places for offer in await roster.live_offers(log.pool))
        self.lanes = max(MIN_OPEN_TRIALS, 2 * self._places, len(self.under_way))
        if is_capped := state.max_cost_nanodollars is not None:
            await share_costs(log, self._episode.id, state, list(self.under_way))
        async with in_background(trials=self._mind_trials):
            yield
        if is_capped and not self._leaves:
            await forget_costs(log.pool, self._episode.id)

    def turn(self, draw: int) -> contextlib.AbstractAsyncContextManager[None]:
        return contextlib.nullcontext() if draw in self.under_way else super().turn(draw)

    async def answer(self, draw: int) -> DrawnAnswer:
        trial = await self._graded(draw)
        state = trial.state
        assert state.images
        assert state.ending
        cited = events.TrialCitation(
            trial.head.hash.hex(),
            state.images,
            trial.id,
            state.turns,
            state.restores,
            state.ending,
            state.diverged_at,
        )
        reply = await self._reply_of(trial)
        exchange = replace(self._assignment.exchange(draw, reply), reward=state.reward)
        return DrawnAnswer(events.ModelResponded(draw, state.private, state.usage, trial=cited), exchange)

    def pace(self) -> float:
        states = [trial.state for trial in self._open.values() if trial.state.needs_worker]
        taken = sum(state.attempt_is_live for state in states)
        return Occupancy(taken, len(states) - taken, max(1, self._places)).pace

    async def _reply_of(self, trial: TrialJournal) -> Reply:
        state = trial.state
        if not state.answer_at:
            last = await trial.content_at(state.last_turn_at, Turn) if state.turns else None
            return Reply(last.reply.text if last else "", state.usage)
        if (answer := await trial.content_at(state.answer_at, str)) is None:
            raise Unanswerable("content_erased", cause("content_erased", 1).message)
        tools = self._assignment.cases_of(state.opened.draw)[0].tools
        return reply_in(answer, state.usage, offers_tools=bool(tools))

    @property
    def _leaves(self) -> bool:
        """Whether the episode is going to another attempt, while its trials go on."""
        return self.halt.is_set and self._state.is_open and not self._channel.stopped_by

    async def _graded(self, draw: int, regrades: str | None = None) -> TrialJournal:
        """Raises Unanswerable or Halted where it paused instead."""
        # With its step on record as started, no later attempt can overlook the trial.
        await self._recorder.durable()
        trial = self._open[draw] = await self._opened(draw, regrades)
        try:
            self._has_new = True
            self._episode.changed.fire()
            async with in_background(follow=partial(trial.follow, self._node.feed)):
                await self._wait_for(trial)
        finally:
            del self._open[draw]
        if not trial.state.is_over:
            raise await self._why_ungraded(trial)
        return trial

    async def _opened(self, draw: int, regrades: str | None) -> TrialJournal:
        journals, stream = self._node.journals, trial_id(self._episode.id, draw)
        opened = TrialOpened(self._episode.id, draw, self._assignment.is_private(draw), regrades)
        if not self.halt.is_set and (new := await journals.open_trial(stream, opened)):
            return new
        try:
            trial = await journals.trial(stream)
        except NotFound:
            raise Halted from None
        is_stopping = self.halt.is_set and self._state.is_open
        await trial.decide(lambda state: None if is_stopping else rules.reopen(state, self._order(state)))
        return trial

    async def _wait_for(self, trial: TrialJournal) -> None:
        state, reported_at = trial.state, -math.inf

        def standing() -> object:
            return state.version, self.halt.is_set, self._order(state)

        while state.needs_worker and not self._leaves:
            if time.monotonic() - reported_at >= REPORT_SECONDS and self._report(trial):
                reported_at = time.monotonic()
            if self.halt.is_set and rules.withdraw(state, self._order(state)):
                await trial.decide(lambda latest: rules.withdraw(latest, self._order(latest)))
            else:
                before = standing()
                await trial.changed.until(lambda: standing() != before, REPORT_SECONDS)  # noqa: B023
        self._report(trial)

    def _order(self, state: TrialState) -> rules.Order:
        return rules.order_of(self._state, state)

    def _report(self, trial: TrialJournal) -> bool:
        """Tells the episode what the trial has spent since the last report, if it has spent anything."""
        state, draw = trial.state, trial.state.opened.draw
        if report := report_of(state, self._reported.get(draw)):
            self._reported[draw] = Spending().plus(state.usage)
            self._recorder.record(report)
        return report is not None

    async def _why_ungraded(self, trial: TrialJournal) -> Exception:
        if (paused := trial.state.paused) is None:
            return Halted()
        if paused.stop_reason:
            self._channel.stop(paused.stop_reason, paused.stop_message)
            self._episode.changed.fire()
        if paused.code is None:
            return Halted()
        # Why an image failed may quote the tests' files or a harness's, which no public task shows.
        is_told = paused.private or paused.code not in ("bad_image", "install_failed")
        message = await trial.content_at(trial.state.paused_at, str) if is_told else None
        return Unanswerable(paused.code, message or cause(paused.code, 1).message)

    async def _mind_trials(self) -> None:
        """Keeps a job queued for each trial that needs one, and passes on what befalls the episode."""

        def standing() -> object:
            return self.halt.is_set, self._state.is_open, self._state.forced

        while True:
            before = standing()
            await self._episode.changed.until(
                lambda: self._has_new or standing() != before,  # noqa: B023
                OFFER_AGAIN_SECONDS,
            )
            self._has_new = False
            for trial in self._open.values() if self.halt.is_set else ():
                trial.changed.fire()
            waiting = {
                trial.id: self._demand(draw) for draw, trial in self._open.items() if trial.state.needs_worker
            }
            if waiting:
                async with self._node.log.pool.acquire() as connection:
                    await offer_trials(connection, self._episode.id, waiting)

    def _demand(self, draw: int) -> Demand:
        spec, case = self._assignment.spec, self._assignment.cases_of(draw)[0]
        setup = case.workspace.setup if case.workspace else Setup()
        granted = self._node.settings.workspace.resources(setup)
        return Demand(
            spec.environment.of_worker.digest,
            math.ceil(granted.cpus) if setup.cpus else 1,
            granted.memory_mb if setup.memory_mb else USUAL_MEMORY_MB,
            self._assignment.evaluator.definition.blueprint.network != "none",
            spec.owner,
        )
