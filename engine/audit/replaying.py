"""Recomputes an export's verdicts, scores, labels and boards, and compares them with what was published."""

from typing import TYPE_CHECKING, BinaryIO, Protocol

from msgspec import Struct

from runstone.engine.audit.boards import Boards
from runstone.engine.audit.copies import Copies
from runstone.engine.audit.episode import EpisodeReplay
from runstone.engine.audit.findings import Finding, Findings, Gap
from runstone.engine.audit.library import Library
from runstone.engine.audit.outlook import Outlook
from runstone.engine.audit.publications import Publications
from runstone.engine.audit.records import EventLine, PublishedBoard, Subject
from runstone.engine.audit.regrades import Regrades
from runstone.engine.audit.shelf import Shelf
from runstone.engine.audit.timeline import Timeline
from runstone.engine.audit.trial_verdicts import RunAgain
from runstone.engine.audit.trials import ReplayedTrials
from runstone.engine.audit.verdicts import Rerun
from runstone.engine.audit.verifying import Reader, Verified
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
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
    "verdicts_from_recorded_output",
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
_EPISODES_IN_MEMORY = 500
# What comes of an event that is signed, and yet so far from any honest one that the folds cannot take it.
_SENSELESS = (ArithmeticError, LookupError, ValueError)


class Reruns(Protocol):
    differences: list[str]
    trials: "TrialReruns"

    def for_episode(self, episode: str, runtime: Runtime, wheels: Wheels) -> Rerun: ...

    async def forget(self, episode: str) -> None: ...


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
    reader, findings = Reader(file, key), Findings()
    publications = Publications(reader.results(), findings, episode)
    outlook = Outlook(reader.events())
    # Nothing is judged, and above all nothing is run, on the word of a damaged file.
    verified, subject = reader.finish(), reader.header.subject
    if episode:
        if not (challenge := publications.challenge_of(episode)):
            raise NotFound(f"The episode {episode[:200]!r} is not a subject of this export.")
        subject = Subject(challenge, episode)
    if at is not None and (at < 1 or not subject.episode):
        raise InvalidInput("--at takes the number of one episode's event, from 1. Name it with --episode.")
    replaying = _Replay(reader, subject, outlook, publications, findings, at, reruns)
    boards = await replaying.run()
    return Report(
        ok=not findings.mismatches,
        verified=verified,
        results_size=reader.header.results_size,
        ranking=reader.header.ranking,
        counts={name: findings.counts[name] for name in COUNTED},
        not_recomputed=+findings.gaps,
        mismatches=findings.mismatches,
        remarks=findings.remarks,
        runtime_differences=[*reruns.differences, *reruns.trials.differences] if reruns else [],
        boards=boards,
        timeline=replaying.timeline,
    )


class _Replay:
    def __init__(
        self,
        reader: Reader,
        subject: Subject,
        outlook: Outlook,
        publications: Publications,
        findings: Findings,
        at: int | None,
        reruns: Reruns | None,
    ) -> None:
        self._reader, self._subject, self._outlook = reader, subject, outlook
        self._publications, self._findings, self._at, self._reruns = publications, findings, at, reruns
        self._holds_other_runs = not reader.header.has_one_episode
        self._boards, self._library = Boards(reader.header.ranking, findings), Library(findings)
        self._copies = Copies(outlook, findings)
        self._regrades = Regrades(outlook, findings)
        self._trials = ReplayedTrials(findings, self._runs_trials_again if reruns else None)
        self._run_again = RunAgain(self._trials, reruns.trials, findings) if reruns else None
        shared = findings, self._library, self._trials, self._copies, reruns, self._run_again
        # Those that have events to come, each with the version of its last.
        self._episodes: Shelf[str, tuple[EpisodeReplay, int]] = Shelf(
            _EPISODES_IN_MEMORY, [each for each in shared if each]
        )
        self.timeline = Timeline(subject.episode, []) if subject.episode else None

    async def run(self) -> list[PublishedBoard]:
        for line in self._reader.events_again():
            replay, last_version = self._episodes.get(line.stream) or (None, 0)
            try:
                if replay:
                    await self._go_on(line, replay, is_last=line.version == last_version)
                elif line.version == 1 or not line.stream.startswith("ep_"):
                    await self._take_other(line)
            except wire.UnreadableEvent as error:
                raise NotProved(f"Event {line.position} cannot be replayed: {error}.") from None
            except _SENSELESS as error:
                self._findings.mismatch(line.stream, line.position, f"The event makes no sense: {error!r}.")
            if replay and line.version == last_version:
                await self._forget(replay)
        self._regrades.finish()
        try:
            return self._publications.finish(self._boards)
        except _SENSELESS as error:
            self._findings.mismatch("boards", None, f"The episodes' endings make no board: {error!r}.")
            return []

    async def _take_other(self, line: EventLine) -> None:
        event = wire.decode(line.type, line.body) if line.body else None
        if episode_id := episode_of(line.stream):
            self._trials.take(line, event, episode_id)
        elif not isinstance(event, events.Created):
            self._regrades.take(line, event)
            if event:
                self._library.learn(line, event)
        elif self._subject.covers_challenge(event.spec.challenge.id):
            replay, last_version = self._begin(line, event), self._reader.last_version(line.stream)
            self._episodes[line.stream] = replay, last_version
            self._compare(line, event, replay, [event], is_last=line.version == last_version)
            if line.version == last_version:
                await self._forget(replay)

    def _begin(self, line: EventLine, created: events.Created) -> EpisodeReplay:
        spec, findings = created.spec, self._findings
        replay = EpisodeReplay(
            line.recording(created), created, self._library, self._trials, self._copies, findings
        )
        findings.counts["episodes"] += 1
        if self._holds_other_runs:
            self._regrades.note_creation(line, created, self._copies.note_creation(line, spec))
        if self._subject.episode in (None, line.stream):
            runtime, wheels = spec.environment.runtime, spec.environment.packages
            rerun = (
                self._reruns.for_episode(line.stream, runtime, wheels) if self._reruns and runtime else None
            )
            replay.recompute_verdicts(line, created, rerun, self._run_again if spec.has_workspace else None)
        return replay

    async def _go_on(self, line: EventLine, replay: EpisodeReplay, *, is_last: bool) -> None:
        event = wire.decode(line.type, line.body) if line.body else None
        for_board = await replay.take(line, event)
        self._regrades.take(line, event)
        self._compare(line, event, replay, for_board, is_last=is_last)

    def _compare(
        self,
        line: EventLine,
        event: events.Event | None,
        replay: EpisodeReplay,
        for_board: list[events.Event | None],
        *,
        is_last: bool,
    ) -> None:
        is_due = line.position < self._reader.header.results_size
        if is_due and self._holds_other_runs:
            self._boards.feed(line, for_board)
        if self._subject.episode in (None, line.stream):
            self._publications.compare_episode(replay, line.position, is_due=is_due, is_last=is_last)
            if self.timeline and not self.timeline.state:
                self.timeline.add(line, event)
                if line.version == self._at:
                    self.timeline.stop_at(replay)

    async def _forget(self, replay: EpisodeReplay) -> None:
        episode_id, timeline = replay.summary.id, self.timeline
        self._episodes.discard(episode_id)
        self._boards.forget(episode_id)
        if self._reruns:
            await self._reruns.forget(episode_id)
        if timeline and timeline.episode == episode_id and not timeline.state:
            if self._at is not None:
                raise InvalidInput(f"The episode has only {len(timeline.moments)} events.")
            timeline.stop_at(replay)

    def _runs_trials_again(self, episode_id: str) -> bool:
        return self._subject.episode in (None, episode_id) or self._outlook.is_rejudged(episode_id)
