"""An episode's journal."""

from asyncio import Future
from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import cast

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider, rules
from runstone.engine.domain.episode.state import EpisodeState, evolve, initial_state
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.content import Exchange
from runstone.engine.log.appending import NewEvent
from runstone.engine.log.store import EventLog, StoredEvent, head_of
from runstone.engine.running.base_journal import BaseJournal

ANSWERS_PER_READ = 100


class Journal(BaseJournal[EpisodeState]):
    _admit, _evolve = staticmethod(rules.admit), staticmethod(evolve)

    def __init__(self, log: EventLog, first: StoredEvent) -> None:
        created = first.decoded().event
        assert isinstance(created, events.Created)
        super().__init__(log, head_of(first.stream, [first]), initial_state(created, first.time_us))

    def reported(self, state: EpisodeState, attempt: int, result: events.Event) -> events.Event:
        return decider.report(state, attempt, cast("events.Result", result))

    def _with_companions(self, state: EpisodeState, decided: events.Event) -> Iterable[events.Event]:
        return decider.with_tally(state, decided)

    def record_loss(self, lost: events.TokensLost) -> None:
        """For a trial's worker, which has no attempt at the episode. One that has ended refuses it."""
        self.propose(lambda _: [NewEvent(lost)], patient=True).add_done_callback(Future.exception)

    async def latest_worker(self) -> str:
        starts = await self._log.read_stream(self.id, types=wire.wire_types(events.AttemptStarted))
        return cast("events.AttemptStarted", starts[-1].decoded().event).worker

    async def answers(
        self, after: int, through: int
    ) -> AsyncIterator[tuple[events.ModelResponded, Exchange | None]]:
        """Those recorded between two versions, each with its content unless that was erased."""
        types = wire.wire_types(events.ModelResponded)
        while after < through:
            read = partial(
                self._log.read_stream, after=after, limit=ANSWERS_PER_READ, types=types, content=True
            )
            page = await self._log.outages.outlast(partial(read, self.id))
            for row in page:
                if row.version <= through and isinstance(
                    responded := row.decoded().event, events.ModelResponded
                ):
                    yield responded, row.content_as(Exchange)
            after = page[-1].version if len(page) == ANSWERS_PER_READ else through
