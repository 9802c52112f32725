"""Replays one episode through the rules, as far as its events are unsealed."""

from msgspec import DecodeError
from msgspec.structs import replace

from runstone.engine.audit.copies import Copies
from runstone.engine.audit.findings import Contradiction, Findings, Missing
from runstone.engine.audit.library import Library
from runstone.engine.audit.records import EventLine, PublishedEpisode
from runstone.engine.audit.sealed import admit_partly_seen, released_ending
from runstone.engine.audit.trial_verdicts import RunAgain
from runstone.engine.audit.trials import ReplayedTrials
from runstone.engine.audit.verdicts import Rerun, Verdicts
from runstone.engine.domain import events
from runstone.engine.domain.episode import provenance, rules, summary
from runstone.engine.domain.episode.state import EpisodeState, evolve, initial_state
from runstone.engine.domain.events import released, wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.errors import WrongState
from runstone.engine.judging.judges import JUDGES

_ANSWERED, _JUDGED, _CHECKER_RESULT, _TALLIED = (
    wire.WIRE_TYPES[shape]
    for shape in (events.ModelResponded, events.Judged, events.CheckerResult, events.Tallied)
)


class EpisodeReplay:
    """`state` is None from the first event that could not have happened.

    `take` gives what the episode's board is to read. There, None stands for a tally that is sealed.
    """

    def __init__(
        self,
        first: Recorded,
        created: events.Created,
        library: Library,
        trials: ReplayedTrials,
        copies: Copies,
        findings: Findings,
    ) -> None:
        self.summary, self._provenance = summary.begin(first, created), provenance.begin(created)
        self.state: EpisodeState | None = None
        self.sealed = self._sealed_verdicts = self._public_steps = 0
        self.score_is_sealed = self._has_hidden_steps = False
        self._library, self._trials, self._copies, self._findings = library, trials, copies, findings
        self._verdicts: Verdicts | None = None
        self._cases_judged: set[tuple[int, str]] = set()
        self._passed: int | None = None
        self._tally: events.Tally | None = None
        if objection := library.objection_to(created):
            findings.mismatch(first.stream, first.position, objection)
        else:
            self.state = initial_state(created, first.time_us)
            self._public_steps = library.public_cases(created.spec) * created.spec.repeats

    def recompute_verdicts(
        self, line: EventLine, created: events.Created, rerun: Rerun | None, again: RunAgain | None
    ) -> None:
        if self.state:
            self._verdicts = Verdicts(self.state, self._library, self._findings, rerun, again)
            self._verdicts.keep(line, created)

    def as_published(self) -> PublishedEpisode:
        recomputed = PublishedEpisode.of(self.summary, self._provenance)
        return replace(recomputed, passed=self._passed) if self._sealed_verdicts else recomputed

    async def take(self, line: EventLine, event: events.Event | None) -> list[events.Event | None]:
        """`event` is None where the line is sealed."""
        if event is None:
            self.sealed += 1
            if not (self.state and (event := released_ending(line.type, self.state))):
                self._skip(line)
                return [None] if line.type == _TALLIED else []
            self.score_is_sealed = self._has_hidden_steps and isinstance(event, events.Completed)
        for_board: list[events.Event | None] = [event]
        if self.score_is_sealed and isinstance(event, events.Completed):
            for_board = [None, events.Completed(event.totals, event.took_effect)]
        elif isinstance(event, released.Stop1):
            seen = None if self._has_hidden_steps else self.state
            for_board = [rules.tallied(seen, landing=False) if seen else None, event]
        await self._feed(line, event)
        return for_board

    def _skip(self, line: EventLine) -> None:
        self.summary.version = line.version
        if line.type == _ANSWERED:
            self._copies.note_sealed_answer(line)
        if line.type == _JUDGED:
            self._sealed_verdicts += 1
            self._findings.gaps["private" if self._verdicts else "outside_subject"] += 1
        if not (state := self.state):
            return
        state.version += 1
        if line.type == _CHECKER_RESULT and JUDGES[state.spec.judge].runs_code:
            if self._verdicts:
                self._verdicts.checker_is_sealed = True
        elif self._public_steps == state.layout.steps:
            self._break(line, "An event is sealed, though the episode has no private case.")
        elif line.type != _TALLIED:
            self._has_hidden_steps = True
        elif self._has_hidden_steps:
            # It alone says whether more is to land, so more may.
            state.tallied_at, state.landing, self._tally = state.version, True, None
        else:
            self._break(line, "A tally is sealed, though no private step has begun.")

    async def _feed(self, line: EventLine, event: events.Event) -> None:
        if self.state:
            try:
                self._admit(self.state, event, is_sealed=not line.body)
                if self.state.spec.runs_trials:
                    self._trials.admit(line, event, self.state)
            except WrongState as refusal:
                self._refuse(line, event, refusal.message)
        if not (self.state or isinstance(event, events.EpisodeEvent)):
            self.summary.version = line.version
            return
        if isinstance(event, events.ModelResponded):
            self._copies.note_answer(line, event, self.summary.spec)
        if isinstance(event, events.Judged):
            await self._check_verdict(line, event)
        elif self.state and self._verdicts:
            self._verdicts.keep(line, event)
        if self.state:
            evolve(self.state, event, line.time_us)
        summary.fold(self.summary, line.recording(event))
        if isinstance(event, provenance.ProvenanceEvent):
            provenance.fold(self._provenance, event)
        if isinstance(event, events.Tallied):
            self._tally = event.tally
        elif isinstance(event, events.Completed):
            self._passed = event.totals.passed
        if self.state and self.state.status == "completed":
            self.state.landing = False
        if self.state and self.state.status in ("completed", "cancelled") and not self.state.landing:
            self._verdicts, self._cases_judged, self._tally = None, set(), None

    def _admit(self, state: EpisodeState, event: events.Event, *, is_sealed: bool) -> None:
        completes = isinstance(event, events.Completed)
        if completes and sum(self.summary.settled.public.values()) != self._public_steps:
            raise WrongState("The verdict of a public case is sealed or missing.")
        if self._has_hidden_steps and isinstance(event, events.Ending | events.Tallied):
            rules.require_open(state)
            if not is_sealed:
                hidden_steps = state.layout.steps - self._public_steps
                admit_partly_seen(state, event, self._tally, self._sealed_verdicts, hidden_steps)
                self._findings.counts["scores_bounded"] += completes
            return
        rules.admit(state, event)
        self._findings.counts["scores"] += completes
        if isinstance(event, events.Judged):
            case = (event.step // state.layout.cases, event.case_id)
            if case in self._cases_judged:
                raise WrongState(f"The case {event.case_id} is judged twice.")
            self._cases_judged.add(case)

    async def _check_verdict(self, line: EventLine, judged: events.Judged) -> None:
        findings = self._findings
        if not (self.state and self._verdicts):
            findings.gaps["outside_subject" if self.state else "broken_history"] += 1
            return
        try:
            await self._verdicts.check(line, judged)
            findings.counts["verdicts"] += 1
        except Missing as missing:
            findings.gaps[missing.gap] += 1
            if missing.gap == "left_out":
                message = (
                    f"Case {judged.case_id}: its evidence is left out, though neither private nor erased."
                )
                findings.mismatch(line.stream, line.position, message)
        except (Contradiction, DecodeError) as problem:
            findings.mismatch(line.stream, line.position, f"Case {judged.case_id}: {problem}.")

    def _refuse(self, line: EventLine, event: events.Event, reason: str) -> None:
        if isinstance(event, events.Ending | events.Tallied) and self.state and self.state.is_open:
            self._findings.mismatch(line.stream, line.position, reason)
        else:
            self._break(line, f"This {wire.name_of(event)} event could not have happened. {reason}")

    def _break(self, line: EventLine, message: str) -> None:
        self._findings.mismatch(line.stream, line.position, message)
        self.state = None
