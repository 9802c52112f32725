"""Reads an export once, from front to back, checking every byte."""

import contextlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct

from runstone.engine.audit import records
from runstone.engine.audit.chains import Chains
from runstone.engine.audit.hashing import Damaged
from runstone.engine.audit.records import EventLine, Header, HiddenLine, Published, SignedCheckpoint, Withheld
from runstone.engine.audit.trust import require_same_log, trusted_checkpoint
from runstone.engine.domain.events import wire
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.merkle import Frontier
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import Checkpoint, NotProved

T = TypeVar("T")

_HIDDEN = b'{"hidden"'
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_decode_event, _decode_hidden = (
    msgspec.json.Decoder(EventLine).decode,
    msgspec.json.Decoder(HiddenLine).decode,
)


class Verified(Struct, frozen=True):
    """`abandoned` lists the sizes of checkpoints that the log admits it no longer extends.

    `unmarked` counts the hidden events that are too old to be shown not to be the subject's.
    """

    subject: records.Subject
    origin: str
    events: int
    streams: int
    contents: int
    withheld: Withheld
    unmarked: int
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
        line = self._next_line()
        if b'"runstone-export"' in line and (line.startswith(BOM_UTF8) or line.endswith(b"\r\n")):
            raise NotProved(
                "An editor or a checkout has changed this file's line ends or encoding. Its exact bytes are "
                "signed, so use the original."
            )
        lead = self._decode(line, _Lead, "the header of a Runstone export")
        if lead.format != records.FORMAT or lead.version not in records.VERSIONS_READ:
            found = f"{lead.format[:40]} version {lead.version}"
            raise NotProved(
                f"This release reads {records.FORMAT} up to version {records.VERSION}, not {found}."
            )
        self.header = self._decode(line, Header, "a header")
        self._chains = Chains(self.header)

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
        """Those that are shown, whole or sealed."""
        tree, chains, self._lines_before_events = Frontier(), self._chains, self._lines
        for promise in sorted([*self._kept, self._checkpoint], key=lambda each: each.size):
            for position in range(tree.size, promise.size):
                text = self._next_line()
                try:
                    line = _decode_hidden(text) if text.startswith(_HIDDEN) else _decode_event(text)
                except _UNREADABLE as error:
                    raise self._misplaced(f"event {position}", error) from None
                try:
                    if isinstance(line, HiddenLine):
                        tree.add(chains.take_hidden(line, position))
                        continue
                    tree.add(chains.take_shown(line, position))
                except (Damaged, wire.UnreadableEvent) as damage:
                    raise NotProved(f"Event {position} is bad: {damage}. {self._whereabouts(line)}") from None
                yield line
            if tree.root != promise.root:
                which = "its own checkpoint" if promise is self._checkpoint else "the kept checkpoint"
                raise NotProved(
                    f"History was rewritten: the first {promise.size} events in this file are not those that "
                    f"{which} was signed for."
                )

    def finish(self) -> Verified:
        chains, key = self._chains, self._lineage.key
        withheld = Withheld.of(chains.counts)
        if self._decode(self._next_line(), Withheld, "the count of what was withheld") != withheld:
            raise NotProved("The export withholds something other than what it declares.")
        text = records.signature_text(self._digest.digest(), self.header.version)
        line = self._next_line()
        signature = self._decode(line, records.Signature, "the signature")
        # Nothing signs this line, so it is allowed one spelling only.
        is_plain = line == records.encode_lines([signature]) and signature.note.count("\n") == 4
        if not (is_plain and signature.note.startswith(text + "\n") and key.signed(signature.note)):
            raise NotProved("The file was changed after it was signed: its last line's signature fails.")
        if self._file.read(1):
            raise NotProved("Something was added after the signature.")
        chains.finish()
        return Verified(
            subject=self.header.subject,
            origin=self._checkpoint.origin,
            events=self._checkpoint.size,
            streams=chains.streams,
            contents=chains.counts["contents"],
            withheld=withheld,
            unmarked=chains.unmarked,
            checkpoint=self._checkpoint.note,
            key=str(key),
            extends=[kept.size for kept in self._kept],
            abandoned=[each.abandons for each in self._lineage.hand_overs if each.abandons is not None],
        )

    def events_again(self) -> Iterator[EventLine]:
        """After `finish`. One digest, which is quick, shows that these are the bytes that were proved."""
        proved, lines = self._digest.digest(), self._lines
        self._digest, self._lines = sha256(), 0
        self._file.seek(0)
        positions = range(self._lines_before_events, self._lines_before_events + self._checkpoint.size)
        with contextlib.suppress(*_UNREADABLE):
            for index in range(lines):
                text = self._next_line()
                if index in positions and not text.startswith(_HIDDEN):
                    yield _decode_event(text)
        if self._digest.digest() != proved:
            raise NotProved("The file was changed while it was being read.")

    def last_version(self, stream: str) -> int:
        """Of the events that have been read."""
        return self._chains.last_version(stream)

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

    def _whereabouts(self, line: EventLine | HiddenLine) -> str:
        if isinstance(line, HiddenLine):
            return f"Line {self._lines} hides it."
        return f"Line {self._lines} holds {line.type[:40]}, version {line.version} of {line.stream[:60]}."
