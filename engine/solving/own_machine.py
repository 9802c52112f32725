"""An own-machine run: the user's runner gets each answer, and the API records it."""

from runstone.engine.halting import Halt
from runstone.engine.running.journal import Journal
from runstone.engine.solving.solver import Solver

# After this long with no answer the worker lets go, and the next answer queues the episode again.
LINGER_SECONDS = 1.5


class OwnMachine(Solver):
    def __init__(self, journal: Journal) -> None:
        super().__init__(Halt())
        self._journal, self._unanswered = journal, journal.state.unanswered

    async def more_on_record(self) -> bool:
        state, before = self._journal.state, self._unanswered
        await self._journal.changed.until(
            lambda: state.unanswered < before or not state.unanswered or self.halt.is_set, LINGER_SECONDS
        )
        self._unanswered = state.unanswered
        return state.unanswered < before
