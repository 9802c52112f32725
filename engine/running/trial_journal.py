"""A trial's journal."""

from collections.abc import AsyncIterator
from functools import partial

from runstone.engine.domain.attempts import require_attempt
from runstone.engine.domain.events import Event, wire
from runstone.engine.domain.events.trial import CallAnswered, CallResult, TrialOpened, Turn, TurnTaken
from runstone.engine.domain.trial.rules import admit_to_trial
from runstone.engine.domain.trial.state import TrialState, evolve_trial
from runstone.engine.errors import WrongState
from runstone.engine.log.appending import Head
from runstone.engine.log.store import EventLog
from runstone.engine.running.base_journal import BaseJournal

EVENTS_PER_READ = 200


class TrialJournal(BaseJournal[TrialState]):
    _admit, _evolve = staticmethod(admit_to_trial), staticmethod(evolve_trial)

    def __init__(self, log: EventLog, head: Head, opened: TrialOpened) -> None:
        super().__init__(log, head, TrialState(opened))

    def reported(self, state: TrialState, attempt: int, result: Event) -> Event:
        require_attempt(state, attempt)
        return result

    async def latest_worker(self) -> str:
        return self.state.worker

    async def transcript(self) -> AsyncIterator[Turn | CallResult]:
        """In order. Raises WrongState if any of it was erased."""
        after, types = 0, wire.wire_types(TurnTaken, CallAnswered)
        read = partial(self._log.read_stream, self.id, limit=EVENTS_PER_READ, types=types, content=True)
        while self.state.turns and (page := await self._log.outages.outlast(partial(read, after=after))):
            for row in page:
                is_turn = isinstance(row.decoded().event, TurnTaken)
                if (content := row.content_as(Turn) if is_turn else row.content_as(CallResult)) is None:
                    raise WrongState("Part of the trial's transcript was erased.", code="CONTENT_ERASED")
                yield content
            after = page[-1].version
