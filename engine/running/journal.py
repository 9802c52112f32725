"""The one way that an episode's stream is written: decide on the latest state, admit, append, in batches."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from runstone.engine.clock import now_us
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider, rules
from runstone.engine.domain.episode.state import EpisodeState, evolve, initial_state
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.content import Exchange
from runstone.engine.errors import NotFound, WrongState
from runstone.engine.log.appending import Blob, Conflict, Entry, Head
from runstone.engine.log.database import Connection
from runstone.engine.log.feed import Signal
from runstone.engine.log.store import PAGE_EVENTS, EventLog, StoredEvent, head_of, lock_head

T = TypeVar("T")
E = TypeVar("E", bound=events.Event | None)
# Sees the state after each entry that it has yielded, and is called again after a conflict.
Proposal = Callable[[EpisodeState], Iterable[Entry]]

PROPOSALS_PER_COMMIT = 64
OPTIMISTIC_TRIES = 3
JOURNALS_KEPT = 256
ANSWERS_PER_READ = 100


class _Decided(NamedTuple):
    draft: EpisodeState
    entries: list[Entry]
    errors: list[Exception | None]
    time_us: int


class Journal:
    """`state` holds only what is durable. `changed` fires whenever it moves."""

    def __init__(self, log: EventLog, first: StoredEvent) -> None:
        created = first.decoded().event
        assert isinstance(created, events.Created)
        self.id = first.stream
        self.state = initial_state(created, first.time_us)
        self.changed = Signal()
        self._log = log
        self._head = Head(first.stream, first.version, first.hash)
        self._stale = True
        # A twin of `state` to decide on, kept between commits because a copy costs as much as the episode.
        self._draft: EpisodeState | None = None
        self._waiting: deque[tuple[Proposal, asyncio.Future[None]]] = deque()
        self._committing: asyncio.Task[None] | None = None

    def propose(self, proposal: Proposal) -> asyncio.Future[None]:
        """Done when the proposal's entries are durable."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((proposal, done))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return done

    async def decide(self, decision: Callable[[EpisodeState], E], content: object = None) -> tuple[E, int]:
        """Appends the decision's event, if it makes one. Returns it with the stream's version after it."""
        blob = None if content is None else Blob.of(content)
        made: list[tuple[E, int]] = []

        def proposal(state: EpisodeState) -> Iterable[Entry]:
            if (event := decision(state)) is not None:
                for each in decider.with_tally(state, event):
                    yield Entry(each, blob if each is event else None)
            made.append((event, state.version))

        await self.propose(proposal)
        return made[-1]

    async def refresh(self) -> EpisodeState:
        await self.propose(lambda _: ())
        return self.state

    async def content_at(self, version: int, shape: type[T]) -> T | None:
        return await self._log.read_content(self.id, version, shape)

    async def answers(
        self, after: int, through: int
    ) -> AsyncIterator[tuple[events.ModelResponded, Exchange | None]]:
        """Those recorded between two versions, each with its content unless that was erased."""
        types = wire.wire_types(events.ModelResponded)
        while after < through:
            page = await self._log.read_stream(
                self.id, after=after, limit=ANSWERS_PER_READ, types=types, content=True
            )
            for row in page:
                if row.version <= through and isinstance(
                    responded := row.decoded().event, events.ModelResponded
                ):
                    yield responded, row.content_as(Exchange)
            after = page[-1].version if len(page) == ANSWERS_PER_READ else through

    async def _commit_all(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), PROPOSALS_PER_COMMIT))]
            errors: list[Exception | None]
            try:
                errors = await self._commit([proposal for proposal, _ in batch])
            except Exception as failure:
                self._stale, errors = True, [failure] * len(batch)
            for (_, done), error in zip(batch, errors, strict=True):
                if done.cancelled():
                    continue
                if error:
                    done.set_exception(error)
                else:
                    done.set_result(None)
            self.changed.fire()

    async def _commit(self, proposals: list[Proposal]) -> list[Exception | None]:
        for _ in range(OPTIMISTIC_TRIES):
            with contextlib.suppress(Conflict):
                return self._accept(*await self._try(proposals, None))
            self._stale = True
        # A busy worker elsewhere would win every race, and a cancel would never land.
        async with self._log.transaction() as connection:
            await lock_head(connection)
            written = await self._try(proposals, connection)
        return self._accept(*written)

    async def _try(self, proposals: list[Proposal], on: Connection | None) -> tuple[_Decided, Head]:
        if just_read := self._stale:
            await self._catch_up(on)
        draft, self._draft = self._draft or self.state.draft(), None
        decided = _decide(draft, proposals)
        if decided.entries:
            return decided, await self._log.append(self._head, decided.entries, on=on)
        # With nothing to append, no conflict can show that these decisions rest on an old state.
        if not just_read and await self._catch_up(on):
            raise Conflict(self.id)
        return decided, self._head

    def _accept(self, decided: _Decided, head: Head) -> list[Exception | None]:
        for entry in decided.entries:
            evolve(self.state, entry.event, decided.time_us)
        self._head, self._draft = head, decided.draft
        return decided.errors

    async def _catch_up(self, on: Connection | None) -> bool:
        before = self._head.version
        while page := await self._log.read_stream(
            self.id, after=self._head.version, limit=PAGE_EVENTS, on=on
        ):
            for recorded in [row.decoded() for row in page]:
                evolve(self.state, recorded.event, recorded.time_us)
            self._head, self._draft = head_of(self.id, page), None
            if len(page) < PAGE_EVENTS:
                break
        self._stale = False
        return self._head.version > before


def _decide(draft: EpisodeState, proposals: list[Proposal]) -> _Decided:
    time_us = now_us()
    entries = []
    errors: list[Exception | None] = []
    for proposal in proposals:
        try:
            for entry in proposal(draft):
                rules.admit(draft, entry.event)
                evolve(draft, entry.event, time_us)
                entries.append(entry)
            errors.append(None)
        except WrongState as refusal:
            errors.append(refusal)
    return _Decided(draft, entries, errors, time_us)


class Journals:
    """One journal for each episode in a process, so that its API and its worker never conflict."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._alive: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self._kept: dict[str, Journal] = {}

    async def of(self, episode_id: str) -> Journal:
        """Its state may be behind until it decides or refreshes, but the spec and layout never change."""
        journal = self._alive.get(episode_id)
        if journal is None:
            first = await self._log.read_stream(episode_id, limit=1) if episode_id.startswith("ep_") else []
            if not first:
                raise no_such_episode(episode_id)
            journal = self._alive.setdefault(episode_id, Journal(self._log, first[0]))
        if journal.state.takes_answers:
            # Each claim and answer would otherwise read the whole stream again.
            self._kept[episode_id] = self._kept.pop(episode_id, journal)
            if len(self._kept) > JOURNALS_KEPT:
                del self._kept[next(iter(self._kept))]
        return journal


def no_such_episode(episode_id: str) -> NotFound:
    return NotFound(f"There is no episode {episode_id[:200]!r}.", code="EPISODE_NOT_FOUND")
