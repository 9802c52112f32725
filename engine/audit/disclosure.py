"""What one reader's export holds: the content that its subject needs, less what the reader may not see."""

from runstone.engine.audit.records import Subject
from runstone.engine.domain import privacy
from runstone.engine.domain.events import Created
from runstone.engine.domain.events.catalog import ChallengePublished, Submitted
from runstone.engine.domain.events.wire import Recorded


class Disclosure:
    """Show it every event of the types in `learns_from` first, since parts precede their publication."""

    def __init__(self, subject: Subject, user: str, *, operator: bool) -> None:
        self.subject, self._user, self._operator = subject, user, operator
        self._kept_streams: set[str] = set()
        self._episodes: set[str] = set()
        self._events: set[tuple[str, int]] = set()
        self._parts: dict[int, tuple[int, ...]] = {}

    @property
    def learns_from(self) -> tuple[type[Created | ChallengePublished | Submitted], ...]:
        has_everything = self._operator and self.subject.challenge is None
        return () if has_everything else (Created, ChallengePublished, Submitted)

    def learn(self, recorded: Recorded) -> None:
        stream = recorded.stream
        match event := recorded.event:
            case Created(spec=spec):
                self._note_keeper(stream, spec.challenge.owner)
                if self.subject.challenge and self.subject.covers_episode(stream, spec.challenge.id):
                    self._episodes.add(stream)
                    parts = self._parts.pop(spec.challenge.version, ())
                    self._events.update((spec.challenge.id, part) for part in parts)
                    if spec.skill:
                        self._events.add((spec.skill.id, spec.skill.version))
            case ChallengePublished():
                self._note_keeper(stream, event.owner)
                if stream == self.subject.challenge:
                    self._parts[event.version] = event.parts
            case Submitted():
                self._note_keeper(stream, event.owner)

    def reads_everything(self, stream: str) -> bool:
        return self._operator or stream in self._kept_streams

    def needs_content(self, stream: str, version: int) -> bool:
        subject = self.subject
        return (
            subject.challenge is None
            or stream in self._episodes
            or (stream == subject.challenge and subject.episode is None)
            or (stream, version) in self._events
        )

    def _note_keeper(self, stream: str, keeper: str) -> None:
        if not self._operator and privacy.reads_everything(self._user, operator=False, keeper=keeper):
            self._kept_streams.add(stream)
