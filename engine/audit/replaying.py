"""Recomputes an export's verdicts, scores, labels and boards, and compares them with what was published."""

from functools import lru_cache
from typing import TYPE_CHECKING, BinaryIO, Protocol

from msgspec import Struct

from runstone.engine.audit.boards import Boards
from runstone.engine.audit.episode import EpisodeReplay
from runstone.engine.audit.findings import Finding, Findings, Gap
from runstone.engine.audit.library import Library
from runstone.engine.audit.outlook import Outlook
from runstone.engine.audit.publications import Publications
from runstone.engine.audit.records import EventLine, PublishedBoard, PublishedEpisode, Subject
from runstone.engine.audit.regrades import Regrades
from runstone.engine.audit.timeline import Timeline
from runstone.engine.audit.trial_verdicts import RunAgain
from runstone.engine.audit.trials import ReplayedTrials
from runstone.engine.audit.verdicts import Rerun
from runstone.engine.audit.verifying import Reader, Verified
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.trial.state import episode_of
from runstone.engine.errors import InvalidInput, NotFound
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import NotProved
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.profile import Runtime

if TYPE_CHECKING:
    from runstone.engine.audit.trial_reruns import TrialReruns

COUNTED = (
    "episodes",
    "verdicts",
    "verdicts_from_judge_replies",
    "programs_run_again",
    "trials",
    "trials_run_again",
    "trials_graded_again",
    "scores",
    "scores_bounded",
    "published_episodes",
    "published_rows",
    "rows_bounded",
    "mismatches",
    "remarks",
)


class Reruns(Protocol):
    differences: list[str]
    trials: "TrialReruns"

    def for_episode(self, episode: str, runtime: Runtime, wheels: Wheels) -> Rerun: ...


class Report(Struct, frozen=True):
    """`not_recomputed` counts verdicts by the reason.

    `boards` are recomputed at `results_size` events, by the rule whose version is `ranking`.
    """

    ok: bool
    verified: Verified
    results_size: int
    ranking: int
    counts: dict[str, int]
    not_recomputed: dict[Gap, int]
    mismatches: list[Finding]
    remarks: list[Finding]
    runtime_differences: list[str]
    boards: list[PublishedBoard]
    timeline: Timeline | None


async def replay(
    file: BinaryIO,
    key: PublicKey | None = None,
    *,
    episode: str | None = None,
    at: int | None = None,
    reruns: Reruns | None = None,
) -> Report:
    """`at` is a version of the episode's stream. Raises NotProved where the file itself does not verify."""
    # Nothing is judged, and above all nothing is run, on the word of a damaged file.
    outlook = Outlook(Reader(file, key))
    file.seek(0)
    return await _Replay(Reader(file, key), outlook, episode, at, reruns).run()


class _Replay:
    def __init__(
        self, reader: Reader, outlook: Outlook, episode: str | None, at: int | None, reruns: Reruns | None
    ) -> None:
        self._reader, self._outlook, self._at, self._reruns = reader, outlook, at, reruns
        self._findings = Findings()
        self._boards = Boards(reader.header.ranking, self._findings)
        self._library, self._regrades = Library(self._findings), Regrades(self._findings)
        self._trials = ReplayedTrials(self._findings, self._runs_trials_again)
        self._episodes: dict[str, EpisodeReplay] = {}
        self._subject, published = reader.header.subject, list(reader.results())
        if episode:
            found = [each for each in published if isinstance(each, PublishedEpisode) and each.id == episode]
            if not found:
                raise NotFound(f"The episode {episode[:200]!r} is not a subject of this export.")
            self._subject = Subject(found[0].challenge, episode)
            boards = (each for each in published if isinstance(each, PublishedBoard))
            published = [*found, *(each for each in boards if each.board.challenge.id == found[0].challenge)]
        if at is not None and (at < 1 or not self._subject.episode):
            raise InvalidInput(
                "--at takes the number of one episode's event, from 1. Name it with --episode."
            )
        self._publications = Publications(published, self._findings)
        self._timeline = Timeline(self._subject.episode, []) if self._subject.episode else None

    async def run(self) -> Report:
        for line in self._reader.events():
            try:
                await self._take(line)
            except wire.UnreadableEvent as error:
                raise NotProved(f"Event {line.position} cannot be replayed: {error}.") from None
            except (ArithmeticError, LookupError, ValueError) as error:
                # Signed, and yet so far from any honest event that the folds cannot take it.
                self._findings.mismatch(line.stream, line.position, f"The event makes no sense: {error!r}.")
        verified, findings = self._reader.finish(), self._findings
        self._regrades.finish()
        try:
            boards = self._publications.finish(self._boards)
        except (ArithmeticError, LookupError, ValueError) as error:
            boards = []
            findings.mismatch("boards", None, f"The episodes' endings make no board: {error!r}.")
        return Report(
            ok=not findings.mismatches,
            verified=verified,
            results_size=self._reader.header.results_size,
            ranking=self._reader.header.ranking,
            counts={name: findings.counts[name] for name in COUNTED},
            not_recomputed=+findings.gaps,
            mismatches=findings.mismatches,
            remarks=findings.remarks,
            runtime_differences=[*self._reruns.differences, *self._reruns.trials.differences]
            if self._reruns
            else [],
            boards=boards,
            timeline=self._finished_timeline(),
        )

    async def _take(self, line: EventLine) -> None:
        stream, replay = line.stream, self._episodes.get(line.stream)
        if replay is None and line.version > 1 and stream.startswith("ep_"):
            return
        event = wire.decode(line.type, line.body) if line.body else None
        if episode_id := episode_of(stream):
            self._trials.take(line, event, episode_id)
            return
        if isinstance(event, events.Created):
            event = _shared(event)
        is_due = line.position < self._reader.header.results_size
        for_board = [event]
        if replay:
            for_board = await replay.take(line, event)
            if isinstance(event, events.Disqualified):
                self._regrades.note_disqualification(stream)
        elif not isinstance(event, events.Created):
            if event:
                self._library.learn(line, event)
        elif self._subject.covers_challenge(event.spec.challenge.id):
            recorded = Recorded(line.position, line.time_us, stream, line.version, event)
            replay = self._episodes[stream] = self._begin(line, recorded, event)
        if replay and is_due and not self._reader.header.has_one_episode:
            self._boards.feed(line, for_board)
        if replay and self._subject.episode in (None, stream):
            self._publications.compare_episode(replay, line.position, is_due=is_due)
            if self._timeline and not self._timeline.state:
                self._timeline.add(line, event)
                if line.version == self._at:
                    self._timeline.stop_at(replay)
        if replay and stream != self._subject.episode and self._outlook.is_last_mention(line):
            del self._episodes[stream]
            self._trials.forget(stream)

    def _runs_trials_again(self, episode_id: str) -> bool:
        is_wanted = self._subject.episode in (None, episode_id) or self._outlook.is_rejudged(episode_id)
        return self._reruns is not None and is_wanted

    def _begin(self, line: EventLine, recorded: Recorded, created: events.Created) -> EpisodeReplay:
        spec, replay = (
            created.spec,
            EpisodeReplay(recorded, created, self._library, self._trials, self._findings),
        )
        self._findings.counts["episodes"] += 1
        original = None
        if spec.rejudges and not self._reader.header.has_one_episode:
            original = self._episodes.get(spec.rejudges)
            if original and _asked(original.summary.spec, spec) == _asked(spec, spec):
                replay.answers.copy(original.answers, anywhere=spec.regrade is not None)
            else:
                message = "It claims another run than that of the episode whose answers it copies."
                self._findings.mismatch(line.stream, line.position, message)
        self._regrades.note_creation(line, spec, original.summary.spec if original else None)
        if self._subject.episode in (None, line.stream):
            runtime, wheels = spec.environment.runtime, spec.environment.packages
            rerun = (
                self._reruns.for_episode(line.stream, runtime, wheels) if self._reruns and runtime else None
            )
            again = RunAgain(self._trials, self._reruns.trials, self._findings) if self._reruns else None
            replay.recompute_verdicts(line, created, rerun, again if spec.has_workspace else None)
        return replay

    def _finished_timeline(self) -> Timeline | None:
        timeline = self._timeline
        if timeline and not timeline.state and (replay := self._episodes.get(timeline.episode)):
            if self._at is not None:
                raise InvalidInput(f"The episode has only {len(timeline.moments)} events.")
            timeline.stop_at(replay)
        return timeline


@lru_cache(maxsize=4096)
def _shared(created: events.Created) -> events.Created:
    """A board keeps each episode's first event to the end, and many are equal."""
    return created


def _asked(spec: events.EpisodeSpec, copy: events.EpisodeSpec) -> tuple[object, ...]:
    """What a rejudging keeps of its original. A regrade keeps its owner, and may change its version."""
    kept = (spec.challenge.id, spec.owner) if copy.regrade else spec.challenge
    size = spec.subset and (spec.subset.public_cases, spec.subset.private_cases)
    return kept, size, spec.runner, spec.model, spec.settings, spec.skill, spec.harness, spec.repeats
