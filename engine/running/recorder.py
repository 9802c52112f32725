"""What one attempt reports, gathered into groups so that recording costs the runner no round trip."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from runstone.engine.domain import events
from runstone.engine.domain.attempts import Superseded
from runstone.engine.log.appending import Blob, NewEvent
from runstone.engine.running.base_journal import BaseJournal

J = TypeVar("J", bound=BaseJournal[Any])

GROUP_EVENTS = 1_000
GROUP_BYTES = 8 * 2**20
GROUPS_AHEAD = 3
# Results that nobody waits for gather this long, since a commit costs half as much as an execution.
GATHER_SECONDS = 0.025


class _Group:
    def __init__(self, journal: BaseJournal[Any], attempt: int, follows_a_gap: Callable[[], bool]) -> None:
        self.results: list[tuple[events.Event, Blob | None]] = []
        self.size = 0
        self.taken = False
        self._journal, self._attempt, self._follows_a_gap = journal, attempt, follows_a_gap

    @property
    def has_room(self) -> bool:
        return not self.taken and len(self.results) < GROUP_EVENTS and self.size < GROUP_BYTES

    def entries(self, state: object) -> Iterator[NewEvent]:
        self.taken = True
        if self._follows_a_gap():
            # A verdict must never reach the log without the evidence that came before it.
            raise Superseded("An earlier result of this attempt was not recorded.")
        for result, blob in self.results:
            yield NewEvent(self._journal.reported(state, self._attempt, result), blob)


class Recorder(Generic[J]):
    """Results reach the log in the order given. They wait out an outage: `failure` is any other error."""

    def __init__(self, journal: J, attempt: int) -> None:
        self.attempt = attempt
        self.failure: BaseException | None = None
        self.journal = journal
        self._group: _Group | None = None
        self._gathering: asyncio.TimerHandle | None = None
        self._unwritten: list[asyncio.Future[None]] = []

    def record(self, result: events.Event, content: object = None) -> None:
        if not (self._group and self._group.has_room):
            self.flush()
            self._group = _Group(self.journal, self.attempt, self._has_gap)
            self._gathering = asyncio.get_running_loop().call_later(GATHER_SECONDS, self.flush)
        blob = None if content is None else Blob.of(content)
        self._group.results.append((result, blob))
        self._group.size += len(blob.data) if blob else 0

    def flush(self) -> None:
        """Hands what has gathered to the journal. More can join it until the journal takes it."""
        if self._gathering and self._group:
            self._gathering.cancel()
            self._gathering = None
            self._unwritten.append(self.journal.propose(self._group.entries, patient=True))
            self._unwritten[-1].add_done_callback(self._on_written)

    async def durable(self) -> None:
        """Waits for everything recorded so far."""
        self.flush()
        if self._unwritten:
            await asyncio.wait([self._unwritten[-1]])
        if self.failure:
            raise self.failure

    async def keep_pace(self) -> None:
        """Holds the caller back while the log is behind, which bounds memory."""
        if len(self._unwritten) >= GROUPS_AHEAD:
            await self.durable()

    def _has_gap(self) -> bool:
        """The journal begins its next commit before `_on_written` hears of the last."""
        return self.failure is not None or any(each.done() and each.exception() for each in self._unwritten)

    def _on_written(self, committed: asyncio.Future[None]) -> None:
        del self._unwritten[0]
        error = committed.exception()
        if error and not self.failure:
            self.failure = error
            self.journal.changed.fire()
