"""What one reader's export holds: the events that its subject needs, less what the reader may not see."""

from runstone.engine.audit.records import Subject
from runstone.engine.domain import privacy
from runstone.engine.domain.events import Created, Event
from runstone.engine.domain.events.catalog import (
    LOG_STREAM,
    BlobErased,
    ChallengePublished,
    HarnessPublished,
    Submitted,
)
from runstone.engine.domain.events.trial import TrialOpened
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.trial.state import episode_of


class Disclosure:
    """Show it every event of the types in `learns_from` first, since parts precede their publication."""

    def __init__(self, subject: Subject, user: str, *, operator: bool) -> None:
        self.subject, self._user, self._operator = subject, user, operator
        self._kept_streams: set[str] = set()
        self._whole_streams = {subject.episode or subject.challenge}
        # They are hidden and not sealed, since sealed events would show how many turns and commands each had.
        self._private_trials: set[str] = set()
        self._single_events: set[tuple[str, int]] = set()
        # For each version of the challenge, the events that publish it.
        self._publications: dict[int, tuple[int, ...]] = {}
        self._erasures_by_position: dict[int, int] = {}

    @property
    def learns_from(self) -> tuple[type[Event], ...]:
        has_everything = self._operator and self.subject.challenge is None
        with_keepers = (Created, ChallengePublished, HarnessPublished, Submitted)
        return () if has_everything else (*with_keepers, TrialOpened, BlobErased)

    def learn(self, recorded: Recorded) -> None:
        stream = recorded.stream
        match event := recorded.event:
            case Created(spec=spec):
                self._note_keeper(stream, spec.challenge.owner)
                if self.subject.challenge and self.subject.covers_episode(stream, spec.challenge.id):
                    self._whole_streams.add(stream)
                    versions = self._publications.pop(spec.challenge.version, ())
                    self._single_events.update((spec.challenge.id, version) for version in versions)
                    if spec.skill:
                        self._single_events.add((spec.skill.id, spec.skill.version))
                    if spec.harness:
                        self._single_events.add((spec.harness.id, spec.harness.version))
            case TrialOpened():
                if privacy.has_private_facts(event) and not self.reads_everything(stream):
                    self._private_trials.add(stream)
                if event.episode in self._whole_streams:
                    self._whole_streams.update((stream, event.regrades or stream))
            case ChallengePublished():
                self._note_keeper(stream, event.owner)
                if stream == self.subject.challenge:
                    self._publications[event.version] = (*event.parts, recorded.version)
            case Submitted() | HarnessPublished():
                self._note_keeper(stream, event.owner)
            case BlobErased():
                self._erasures_by_position[event.position] = recorded.version

    def reads_everything(self, stream: str) -> bool:
        return self._operator or (episode_of(stream) or stream) in self._kept_streams

    def shows_whole(self, stream: str) -> bool:
        is_in_subject = self.subject.challenge is None or stream in self._whole_streams
        return is_in_subject and stream not in self._private_trials

    def shows(self, position: int, stream: str, version: int) -> bool:
        """Ask in the log's order: an erasure is shown only if the event that it names was."""
        shown = self.shows_whole(stream) or (stream, version) in self._single_events
        if shown and position in self._erasures_by_position:
            self._single_events.add((LOG_STREAM, self._erasures_by_position[position]))
        return shown

    def _note_keeper(self, stream: str, keeper: str) -> None:
        if not self._operator and privacy.reads_everything(self._user, operator=False, keeper=keeper):
            self._kept_streams.add(stream)
