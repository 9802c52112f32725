"""Checks that each line of an export follows from those before it, and counts what is kept back."""

from collections import Counter

from runstone.engine.audit.completeness import NOTHING_HIDDEN, Completeness
from runstone.engine.audit.hashing import Damaged, checked_hash
from runstone.engine.audit.records import EventLine, Header, HiddenLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.events import chain, wire
from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased
from runstone.engine.proof import leaves
from runstone.engine.proof.statements import NotProved

_NO_HEAD = (0, chain.NO_HASH)


class Chains:
    """Taking a line gives its hash in the Merkle tree, or raises Damaged."""

    def __init__(self, header: Header) -> None:
        self._marked_from = header.marked_from
        self._completeness = Completeness(header.subject) if header.version > 1 else None
        self._heads: Shelf[str, tuple[int, bytes]] = Shelf()
        self._time_us = self.streams = 0
        self._unexplained: set[int] = set()
        self.counts: Counter[str | None] = Counter()

    @property
    def unmarked(self) -> int:
        return self._completeness.unmarked if self._completeness else 0

    def last_version(self, stream: str) -> int:
        return (self._heads.peek(stream) or _NO_HEAD)[0]

    def finish(self) -> None:
        if self._unexplained:
            position = min(self._unexplained)
            raise NotProved(f"Event {position} is bad: its content is gone, with no erasure on record.")
        if self._completeness:
            self._completeness.finish()

    def take_shown(self, line: EventLine, position: int) -> bytes:
        if line.position != position:
            raise _out_of_place(line.position)
        version, head = self._heads.peek(line.stream) or _NO_HEAD
        previous = head
        self.streams += not version
        if line.previous and self._completeness and line.version > version:
            previous = line.previous
        elif line.previous or line.version != version + 1:
            raise Damaged(f"its stream should go on with version {version + 1}")
        hashed = checked_hash(line, previous, marked=position >= self._marked_from)
        self._heads[line.stream] = (line.version, hashed)
        if line.time_us >= self._time_us:
            self._time_us = line.time_us
        elif line.time_us:
            raise Damaged("the log's time goes back")
        if line.content_commitment or line.stream == LOG_STREAM or not line.body:
            self._account_for(line)
        if self._completeness:
            self._completeness.take_shown(line, head, hashed)
        return line.leaf

    def take_hidden(self, line: HiddenLine, position: int) -> bytes:
        if line.hidden != position:
            raise _out_of_place(line.hidden)
        if not self._completeness:
            raise Damaged(NOTHING_HIDDEN)
        marked = position >= self._marked_from
        if len(line.cover) != (leaves.MARKED_BYTES if marked else leaves.UNMARKED_BYTES):
            raise Damaged("its cover is not of the kind that the log had at this position")
        self._completeness.take_hidden(line.cover)
        self.counts["hidden"] += 1
        return leaves.leaf_of(position, line.cover)

    def _account_for(self, line: EventLine) -> None:
        if not line.body:
            self.counts["sealed"] += 1
        elif line.content:
            self.counts["contents"] += 1
        elif line.omitted:
            self.counts[line.omitted] += 1
            if line.omitted == "erased":
                self._unexplained.add(line.position)
        elif line.stream == LOG_STREAM and isinstance(event := wire.decode(line.type, line.body), BlobErased):
            self._unexplained.discard(event.position)


def _out_of_place(stated: int) -> Damaged:
    return Damaged(f"it is missing or out of order, and {stated} is in its place")
