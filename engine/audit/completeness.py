"""Shows that what an export hides is no part of its subject."""

from runstone.engine.audit.hashing import Damaged
from runstone.engine.audit.records import EventLine, Subject
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.catalog import ChallengePublished
from runstone.engine.domain.trial.state import episode_of
from runstone.engine.proof import leaves
from runstone.engine.proof.statements import NotProved

NOTHING_HIDDEN = "it is hidden, in an export that must hold every event"


class Completeness:
    """The subject's streams must be shown from their first event to their last.

    With no subject, that is every stream but private trials.

    `unmarked` counts the hidden events that could be the subject's for all that the file shows: they are from
    before the log had marks, and late enough.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject, self._root = subject, subject.episode or subject.challenge
        self._streams_by_head: Shelf[bytes, str] = Shelf()
        self._has_root = False
        self._challenge_digests: list[str] = []
        self.unmarked = 0

    def take_shown(self, line: EventLine, head: bytes, hashed: bytes) -> None:
        """`head` is the hash of the last event of its stream to have been shown."""
        stream = line.stream
        is_part = self._root in (None, stream) or leaves.opens_episode(line.type) or episode_of(stream)
        if not (is_part or self._streams_by_head.peek(head) is not None):
            return
        if line.previous:
            raise Damaged("an earlier event of its stream is hidden")
        if stream == self._root and (self._subject.episode or line.version == 1):
            self.unmarked = 0
        self._has_root |= stream == self._root
        self._streams_by_head.discard(head)
        self._streams_by_head[hashed] = stream
        if stream == self._subject.challenge and line.body:
            event = wire.decode(line.type, line.body)
            if isinstance(event, ChallengePublished):
                self._challenge_digests.append(event.digest)

    def take_hidden(self, cover: bytes) -> None:
        may_be_a_trials = len(cover) == leaves.MARKED_BYTES and (
            leaves.continues(cover) or leaves.opens_private_trial(cover)
        )
        if not (self._root or may_be_a_trials):
            raise Damaged(NOTHING_HIDDEN)
        if len(cover) == leaves.UNMARKED_BYTES:
            self.unmarked += 1
        elif previous := leaves.continues(cover):
            if stream := self._streams_by_head.peek(previous):
                raise Damaged(f"it is hidden, though it is the next event of {stream[:60]}")
        elif any(leaves.opens_episode_of(cover, digest) for digest in self._challenge_digests):
            raise Damaged("it is hidden, though it begins an episode of this challenge")

    def finish(self) -> None:
        if self._root and not self._has_root:
            raise NotProved("The export does not hold its own subject.")
