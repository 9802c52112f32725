"""Reads an export once, from front to back, checking every byte. Memory grows only with the streams."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct

from runstone.engine.audit import records
from runstone.engine.audit.hashing import Damaged, checked_hash
from runstone.engine.audit.records import EventLine, Header, Published, SignedCheckpoint, Withheld
from runstone.engine.audit.trust import require_same_log, trusted_checkpoint
from runstone.engine.domain.events import chain, wire
from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.merkle import Frontier
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import Checkpoint, NotProved

T = TypeVar("T")

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_NO_HEAD = (0, chain.NO_HASH)


class Verified(Struct, frozen=True):
    """`abandoned` lists the sizes of checkpoints that the log admits it no longer extends."""

    subject: records.Subject
    origin: str
    events: int
    streams: int
    contents: int
    withheld: Withheld
    checkpoint: str
    key: str
    extends: list[int]
    abandoned: list[int]


class _Lead(Struct):
    format: str
    version: int


def verify(file: BinaryIO, key: PublicKey | None, kept: Sequence[Checkpoint] = ()) -> Verified:
    """Raises NotProved. With no `key`, it shows only that the file agrees with the key that it names."""
    reader = Reader(file, key, kept)
    for _ in reader.results():
        pass
    for _ in reader.events():
        pass
    return reader.finish()


class Reader:
    """Take all of `results`, then all of `events`, then `finish`. Nothing is proved before that returns."""

    def __init__(self, file: BinaryIO, key: PublicKey | None, kept: Sequence[Checkpoint] = ()) -> None:
        self._file, self._key, self._kept = file, key, kept
        self._digest = sha256()
        self._lines = 0
        self._heads: dict[str, tuple[int, bytes]] = {}
        self._counts: Counter[str | None] = Counter()
        self._unexplained: dict[int, str] = {}
        line = self._next_line()
        if b'"runstone-export"' in line and (line.startswith(BOM_UTF8) or line.endswith(b"\r\n")):
            raise NotProved(
                "An editor or a checkout has changed this file's line ends or encoding. Its exact bytes are "
                "signed, so use the original."
            )
        lead = self._decode(line, _Lead, "the header of a Runstone export")
        if (lead.format, lead.version) != (records.FORMAT, records.VERSION):
            found = f"{lead.format[:40]} version {lead.version}"
            raise NotProved(f"This release reads {records.FORMAT} version {records.VERSION}, not {found}.")
        self.header = self._decode(line, Header, "a header")

    def results(self) -> Iterator[Published]:
        decode = msgspec.json.Decoder(Published | SignedCheckpoint).decode
        while True:
            line = self._next_line()
            try:
                record = decode(line)
            except _UNREADABLE as error:
                raise self._misplaced("a published result or the checkpoint", error) from None
            if isinstance(record, SignedCheckpoint):
                break
            yield record
        self._checkpoint, self._lineage = trusted_checkpoint(record, self._key)
        if self.header.results_size > self._checkpoint.size:
            raise NotProved("The published results rest on events that the export does not hold.")
        for kept in self._kept:
            require_same_log(kept, self._checkpoint, self._lineage)

    def events(self) -> Iterator[EventLine]:
        decode, heads = msgspec.json.Decoder(EventLine).decode, self._heads
        tree, time_us = Frontier(), 0
        for promise in sorted([*self._kept, self._checkpoint], key=lambda each: each.size):
            for position in range(tree.size, promise.size):
                try:
                    line = decode(self._next_line())
                except _UNREADABLE as error:
                    raise self._misplaced(f"event {position}", error) from None
                version, previous = heads.get(line.stream, _NO_HEAD)
                try:
                    if line.position != position:
                        raise Damaged(f"it is missing or out of order, and {line.position} is in its place")
                    if line.version != version + 1:
                        raise Damaged(f"its stream should go on with version {version + 1}")
                    heads[line.stream] = (line.version, checked_hash(line, previous))
                    if 0 < line.time_us < time_us:
                        raise Damaged("the log's time goes back")
                    if line.content_commitment or line.stream == LOG_STREAM or not line.body:
                        self._account_for(line)
                except (Damaged, wire.UnreadableEvent) as damage:
                    raise NotProved(f"Event {position} is bad: {damage}. {self._whereabouts(line)}") from None
                time_us = line.time_us or time_us
                tree.add(line.leaf)
                yield line
            if tree.root != promise.root:
                which = "its own checkpoint" if promise is self._checkpoint else "the kept checkpoint"
                raise NotProved(
                    f"History was rewritten: the first {promise.size} events in this file are not those that "
                    f"{which} was signed for."
                )

    def finish(self) -> Verified:
        counts, key = self._counts, self._lineage.key
        withheld = Withheld(counts["sealed"], counts["private"], counts["erased"])
        if self._decode(self._next_line(), Withheld, "the count of what was withheld") != withheld:
            raise NotProved("The export withholds something other than what it declares.")
        text = records.signature_text(self._digest.digest())
        line = self._next_line()
        signature = self._decode(line, records.Signature, "the signature")
        # Nothing signs this line, so it is allowed one spelling only.
        is_plain = line == records.encode_lines([signature]) and signature.note.count("\n") == 4
        if not (is_plain and signature.note.startswith(text + "\n") and key.signed(signature.note)):
            raise NotProved("The file was changed after it was signed: its last line's signature fails.")
        if self._file.read(1):
            raise NotProved("Something was added after the signature.")
        for position, where in self._unexplained.items():
            raise NotProved(
                f"Event {position} is bad: its content is gone, with no erasure on record. {where}"
            )
        return Verified(
            subject=self.header.subject,
            origin=self._checkpoint.origin,
            events=self._checkpoint.size,
            streams=len(self._heads),
            contents=counts["contents"],
            withheld=withheld,
            checkpoint=self._checkpoint.note,
            key=str(key),
            extends=[kept.size for kept in self._kept],
            abandoned=[each.abandons for each in self._lineage.hand_overs if each.abandons is not None],
        )

    def _account_for(self, line: EventLine) -> None:
        if not line.body:
            self._counts["sealed"] += 1
        elif line.content:
            self._counts["contents"] += 1
        elif line.omitted:
            self._counts[line.omitted] += 1
            if line.omitted == "erased":
                self._unexplained[line.position] = self._whereabouts(line)
        elif line.stream == LOG_STREAM and isinstance(event := wire.decode(line.type, line.body), BlobErased):
            self._unexplained.pop(event.position, None)

    def _next_line(self) -> bytes:
        line = self._file.readline(records.MAX_LINE_BYTES)
        self._lines += 1
        if line[-1:] != b"\n":
            if len(line) == records.MAX_LINE_BYTES:
                raise InvalidInput(
                    f"Line {self._lines} is over the limit of {records.MAX_LINE_BYTES:,} bytes."
                )
            raise NotProved(f"The file is cut short at line {self._lines}.")
        self._digest.update(line)
        return line

    def _decode(self, line: bytes, shape: type[T], expected: str) -> T:
        try:
            return msgspec.json.decode(line, type=shape)
        except _UNREADABLE as error:
            raise self._misplaced(expected, error) from None

    def _misplaced(self, expected: str, error: Exception) -> NotProved:
        return NotProved(f"Line {self._lines} should be {expected}, and is not: {str(error)[:200]}")

    def _whereabouts(self, line: EventLine) -> str:
        return f"Line {self._lines} holds {line.type[:40]}, version {line.version} of {line.stream[:60]}."
