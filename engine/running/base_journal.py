"""The one way that episodes and trials are written: decide on the latest state, admit, append, in batches."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from runstone.engine.clock import now_us
from runstone.engine.domain import events
from runstone.engine.domain.attempts import Attempted
from runstone.engine.errors import WrongState
from runstone.engine.log.appending import Blob, Conflict, Head, NewEvent
from runstone.engine.log.database import Connection
from runstone.engine.log.feed import Feed, Signal
from runstone.engine.log.store import PAGE_EVENTS, EventLog, head_of, lock_head
from runstone.engine.running.doubts import Doubts

T = TypeVar("T")
S = TypeVar("S", bound=Attempted)
E = TypeVar("E", bound=events.Event | None)
# Sees the state after each entry that it has yielded, and is called again after a conflict.
Proposal = Callable[[S], Iterable[NewEvent]]

PROPOSALS_PER_COMMIT = 64
OPTIMISTIC_TRIES = 3


class _Waiting(NamedTuple):
    proposal: Proposal[Any]
    done: asyncio.Future[None]
    patient: bool


class _Decided(NamedTuple, Generic[S]):
    draft: S
    entries: list[NewEvent]
    errors: list[Exception | None]
    time_us: int


class BaseJournal(ABC, Generic[S]):
    """`state` holds only what is durable. `changed` fires whenever it moves."""

    def __init__(self, log: EventLog, head: Head, state: S) -> None:
        """`state` is as of `head`."""
        self.id, self.state = head.stream, state
        self.changed = Signal()
        self._log = log
        self.head = head
        self._stale = True
        # A twin of `state` to decide on, kept between commits because a copy costs as much as the episode.
        self._draft: S | None = None
        self._waiting: deque[_Waiting] = deque()
        self._doubts = Doubts()
        self._committing: asyncio.Task[None] | None = None

    @abstractmethod
    def _admit(self, state: S, event: events.Event) -> None:
        """Raises WrongState unless the event may come next."""

    @abstractmethod
    def _evolve(self, state: S, event: events.Event, time_us: int) -> None: ...

    @abstractmethod
    def reported(self, state: S, attempt: int, result: events.Event) -> events.Event:
        """An attempt's result as it is to be stored. Raises Superseded."""

    @abstractmethod
    async def latest_worker(self) -> str:
        """Whose the latest attempt is."""

    def _with_companions(self, state: S, decided: events.Event) -> Iterable[events.Event]:
        """A decision, with any events that must go in the same commit."""
        return (decided,)

    def propose(self, proposal: Proposal[S], *, patient: bool = False) -> asyncio.Future[None]:
        """Done when its entries are durable. A `patient` one waits out an outage, and lands once."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(proposal, done, patient))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return done

    async def decide(self, decision: Callable[[S], E], content: object = None) -> tuple[E, int]:
        """Appends the decision's event, if it makes one. Returns it with the stream's version after it."""
        blob = None if content is None else Blob.of(content)
        made: list[tuple[E, int]] = []

        def proposal(state: S) -> Iterable[NewEvent]:
            if (event := decision(state)) is not None:
                for each in self._with_companions(state, event):
                    yield NewEvent(each, blob if each is event else None)
            made.append((event, state.version))

        await self.propose(proposal)
        return made[-1]

    async def refresh(self) -> S:
        await self.propose(lambda _: ())
        return self.state

    async def follow(self, feed: Feed) -> None:
        """Brings in what other processes append, such as a cancel or a takeover, until it is cancelled."""
        with feed.watch(self.id) as watch:
            while await watch.until(lambda: watch.version > self.state.version):
                # Most often this is the notice of our own commit, ahead of its reply.
                if not await self.changed.until(lambda: self.state.version >= watch.version, 0.005):
                    await self.refresh()

    async def content_at(self, version: int, shape: type[T]) -> T | None:
        return await self._log.outages.outlast(partial(self._log.read_content, self.id, version, shape))

    async def _commit_all(self) -> None:
        while self._waiting:
            await self._log.outages.outlast(self._commit_next)

    async def _commit_next(self) -> None:
        """Raises an outage only if patient proposals are left to wait for its end."""
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), PROPOSALS_PER_COMMIT))]
        try:
            errors = await self._commit(batch)
        except Exception as failure:
            self._stale, is_outage = True, self._log.outages.is_worth_waiting_for(failure)
            kept = [each for each in batch if each.patient and is_outage]
            self._waiting.extendleft(reversed(kept))
            self._answer((each, failure) for each in batch if each not in kept)
            if kept:
                raise
        else:
            self._doubts.clear()
            self._answer(zip(batch, errors, strict=True))

    def _answer(self, outcomes: Iterable[tuple[_Waiting, Exception | None]]) -> None:
        for waiting, error in outcomes:
            if waiting.done.cancelled():
                continue
            if error:
                waiting.done.set_exception(error)
            else:
                waiting.done.set_result(None)
        self.changed.fire()

    async def _commit(self, proposals: list[_Waiting]) -> list[Exception | None]:
        for _ in range(OPTIMISTIC_TRIES):
            with contextlib.suppress(Conflict):
                return self._accept(*await self._try(proposals, None))
            self._stale = True
        # A busy worker elsewhere would win every race, and a cancel would never land.
        async with self._log.transaction() as connection:
            await lock_head(connection)
            written = await self._try(proposals, connection)
        return self._accept(*written)

    async def _try(self, proposals: list[_Waiting], on: Connection | None) -> tuple[_Decided[S], Head]:
        if just_read := self._stale:
            await self._catch_up(on)
        draft, self._draft = self._draft or self.state.draft(), None
        decided = self._decide(draft, proposals)
        if decided.entries:
            return decided, await self._log.append(self.head, decided.entries, on=on)
        # With nothing to append, no conflict can show that these decisions rest on an old state.
        if not just_read and await self._catch_up(on):
            raise Conflict(self.id)
        return decided, self.head

    def _accept(self, decided: _Decided[S], head: Head) -> list[Exception | None]:
        for entry in decided.entries:
            self._evolve(self.state, entry.event, decided.time_us)
        self.head, self._draft = head, decided.draft
        return decided.errors

    async def _catch_up(self, on: Connection | None) -> bool:
        before = self.head.version
        while page := await self._log.read_stream(self.id, after=self.head.version, limit=PAGE_EVENTS, on=on):
            for row, recorded in [(row, row.decoded()) for row in page]:
                self._doubts.see(row, recorded.event)
                self._evolve(self.state, recorded.event, recorded.time_us)
            self.head, self._draft = head_of(self.id, page), None
            if len(page) < PAGE_EVENTS:
                break
        self._stale = False
        return self.head.version > before

    def _decide(self, draft: S, proposals: list[_Waiting]) -> _Decided[S]:
        time_us = now_us()
        entries: list[NewEvent] = []
        errors: list[Exception | None] = []
        for proposal, _, patient in proposals:
            before = len(entries)
            try:
                for entry in () if proposal in self._doubts.landed else proposal(draft):
                    self._admit(draft, entry.event)
                    self._evolve(draft, entry.event, time_us)
                    entries.append(entry)
                errors.append(None)
            except WrongState as refusal:
                errors.append(refusal)
            if patient and len(entries) > before:
                self._doubts.add(proposal, draft.version, entries[-1])
        return _Decided(draft, entries, errors, time_us)
