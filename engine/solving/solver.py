"""The seam between the runner and a way of getting answers."""

import contextlib
from typing import NamedTuple

from runstone.engine.domain import events
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.halting import Halt


class DrawnAnswer(NamedTuple):
    """Ready to be recorded: the event, and its content."""

    responded: events.ModelResponded
    exchange: Exchange


class Unanswerable(Exception):
    """The draw has no answer, so its steps fail. `evidence` is recorded first."""

    def __init__(self, code: str, message: str, evidence: events.Result | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.evidence = code, message, evidence


class Solver:
    """The runner asks for `lanes` answers at once. Once `halt` is set, no more draws begin."""

    lanes = 0
    # Whether an answer must be durable before its lane goes on, so that a crash wastes at most one.
    is_costly = False
    # Draws that an earlier attempt began and that go on without it. They land even once `halt` is set.
    under_way: frozenset[int] = frozenset()

    def __init__(self, halt: Halt) -> None:
        self.halt = halt

    def working(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Around all of an attempt's answers. `lanes` is read within it."""
        return contextlib.nullcontext()

    def turn(self, draw: int) -> contextlib.AbstractAsyncContextManager[None]:
        """Waits until a draw may begin. Raises Halted."""
        self.halt.check()
        return contextlib.nullcontext()

    async def answer(self, draw: int) -> DrawnAnswer:
        """Within a `turn`. Raises Unanswerable or Halted."""
        raise NotImplementedError

    def pace(self) -> float:
        """As `Occupancy.pace`, where its draws need places on workers."""
        return 1

    def ending(self, state: EpisodeState, usual: events.Event) -> events.Event:
        """How the episode ends once the runner has done all that it can."""
        return usual

    async def more_on_record(self) -> bool:
        """Waits a little for answers that someone else records. False where none has come."""
        return False
