"""The lines of an export, in order. docs/reference/export-format.md describes them."""

from collections import Counter
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Raw, Struct

from runstone.engine.domain.episode.provenance import Provenance
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.events import Event, chain
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.entries import Board
from runstone.engine.domain.ranking.rows import Row

FORMAT = "runstone-export"
VERSION = 2
VERSIONS_READ = (1, 2)
MAX_LINE_BYTES = 256 * 2**20

ABSENT = Raw()

# Lengths are fixed so that no byte can pass from one hashed field to its neighbour.
Hash = Annotated[bytes, Meta(min_length=32, max_length=32)]
Salt = Annotated[bytes, Meta(min_length=chain.SALT_BYTES, max_length=chain.SALT_BYTES)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]

encode_lines = msgspec.json.Encoder().encode_lines


class Subject(Struct, frozen=True):
    """One episode and its challenge, one challenge, or with neither the whole log."""

    challenge: str | None = None
    episode: str | None = None

    def covers_challenge(self, challenge: str) -> bool:
        return self.challenge in (None, challenge)

    def covers_episode(self, episode: str, challenge: str) -> bool:
        return self.covers_challenge(challenge) and self.episode in (None, episode)


class Header(Struct, frozen=True):
    """The published results that follow take in at least the log's first `results_size` events.

    Events from the position `marked_from` on have marks. In version 1 none has. `ranking` is the
    version of the rule by which the boards were ranked.
    """

    format: str
    version: int
    subject: Subject
    results_size: Count
    marked_from: Count = 2**63 - 1
    ranking: int = 1

    @property
    def hides_the_rest(self) -> bool:
        """Whether events outside the subject are hidden. Version 1 left out only their content."""
        return self.version > 1 and self.subject.challenge is not None

    @property
    def has_one_episode(self) -> bool:
        """Such an export holds no other run, and so no board."""
        return self.hides_the_rest and self.subject.episode is not None


class _Record(Struct, frozen=True, tag_field="record", forbid_unknown_fields=True):
    pass


class PublishedEpisode(_Record, frozen=True, tag="episode"):
    """As run history showed it after the event `version` of its stream."""

    id: str
    version: int
    owner: str
    challenge: str
    model: str
    status: str
    score: float | None
    passed: int | None
    disqualified: bool
    provenance_level: str
    evaluation_scope: str
    environment_version: str

    @classmethod
    def of(cls, summary: Summary, provenance: Provenance) -> Self:
        passed = summary.settled.public.get("passed", 0) + summary.settled.private.get("passed", 0)
        return cls(
            id=summary.id,
            version=summary.version,
            owner=summary.spec.owner,
            challenge=summary.spec.challenge.id,
            model=summary.spec.model,
            status=summary.status,
            score=summary.score,
            passed=passed if summary.status == "completed" else None,
            disqualified=summary.disqualified_for is not None,
            provenance_level=provenance.level,
            evaluation_scope=provenance.scope,
            environment_version=provenance.environment_version,
        )


class PublishedBoard(_Record, frozen=True, tag="board"):
    """Unranked rows come last."""

    board: Board
    rows: list[Row]


Published = PublishedEpisode | PublishedBoard


class SignedCheckpoint(_Record, frozen=True, tag="checkpoint"):
    note: str
    key: str
    hand_overs: list[str]


class EventLine(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """`leaf` is the event's hash in the Merkle tree. A sealed event has commitments for body and time.

    `previous` is the hash of the event before it in its stream, where the export need not hold that one.
    """

    position: Count
    stream: str
    version: int
    type: str
    leaf: Hash
    time_us: Count = 0
    salt: Salt | None = None
    body: Raw = ABSENT
    content_commitment: Hash | None = None
    time_commitment: Hash | None = None
    body_commitment: Hash | None = None
    content_salt: Salt | None = None
    content: Raw = ABSENT
    omitted: Literal["private", "erased"] | None = None
    previous: Hash | None = None

    def recording(self, event: Event) -> Recorded:
        return Recorded(self.position, self.time_us, self.stream, self.version, event)


class HiddenLine(Struct, forbid_unknown_fields=True, gc=False):
    """An event outside the subject. `hidden` is its position."""

    hidden: Count
    cover: bytes


class Withheld(_Record, frozen=True, tag="withheld"):
    sealed_events: int
    private_contents: int
    erased_contents: int
    hidden_events: int = 0

    @classmethod
    def of(cls, counts: Counter[str | None]) -> Self:
        return cls(counts["sealed"], counts["private"], counts["erased"], counts["hidden"])


class Signature(_Record, frozen=True, tag="signature"):
    note: str


def signature_text(digest: bytes, version: int = VERSION) -> str:
    """What the key signs last. `digest` is the SHA-256 of every earlier line."""
    return f"runstone export {version}\n{digest.hex()}\n"


def is_last_line(line: bytes) -> bool:
    return line.startswith(b'{"record":"signature",') and line.endswith(b"}\n")
