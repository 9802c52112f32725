"""Replays one episode through the decider, as far as its events are unsealed."""

from msgspec import DecodeError
from msgspec.structs import replace

from runstone.engine.audit.findings import Findings, Missing
from runstone.engine.audit.library import Library, opened
from runstone.engine.audit.records import EventLine, PublishedEpisode
from runstone.engine.audit.verdicts import Contradiction, Rerun, Verdicts
from runstone.engine.domain import events
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.episode import decider, provenance, summary
from runstone.engine.domain.episode.scoring import totals
from runstone.engine.domain.episode.state import EpisodeState, evolve
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import WrongState

_JUDGED, _CHECKER_RESULT = wire.wire_types(events.Judged, events.CheckerResult)


class EpisodeReplay:
    """`state` is None from the first event that could not have happened."""

    def __init__(
        self, first: Recorded, created: events.Created, library: Library, findings: Findings
    ) -> None:
        self.summary, self._provenance = summary.begin(first, created), provenance.begin(created)
        self.state: EpisodeState | None = None
        self.sealed = self._sealed_verdicts = self._public_steps = 0
        self._library, self._findings = library, findings
        self._verdicts: Verdicts | None = None
        self._cases_judged: set[tuple[int, str]] = set()
        self._passed: int | None = None
        self.copies: EpisodeReplay | None = None
        # For a later rejudging: each answer's hash, or None where the export lacks its content.
        self._answer_hashes: dict[int, str | None] = {}
        if objection := library.objection_to(created):
            findings.mismatch(first.stream, first.position, objection)
        else:
            self.state = EpisodeState(created, first.time_us)
            self._public_steps = library.public_cases(created.spec.challenge) * created.spec.repeats

    def recompute_verdicts(self, line: EventLine, created: events.Created, rerun: Rerun | None) -> None:
        if self.state:
            self._verdicts = Verdicts(self.state, self._library, self._findings, rerun)
            self._verdicts.keep(line, created)

    def as_published(self) -> PublishedEpisode:
        recomputed = PublishedEpisode.of(self.summary, self._provenance)
        return replace(recomputed, passed=self._passed) if self._sealed_verdicts else recomputed

    def skip_sealed(self, line: EventLine) -> None:
        self.summary.version = line.version
        self.sealed += 1
        if line.type == _JUDGED:
            self._sealed_verdicts += 1
            self._findings.gaps["private" if self._verdicts else "outside_subject"] += 1
        if not (state := self.state):
            return
        state.version += 1
        if line.type == _CHECKER_RESULT and state.spec.judge == "checker":
            if self._verdicts:
                self._verdicts.checker_is_sealed = True
        elif self._public_steps == state.layout.steps:
            self._break(line, "An event is sealed, though the episode has no private case.")

    async def feed(self, line: EventLine, recorded: Recorded) -> None:
        event = recorded.event
        if self.state:
            try:
                self._admit(self.state, event)
            except WrongState as refusal:
                self._refuse(line, event, refusal.message)
        if isinstance(event, events.ModelResponded):
            self._note_answer(line, event.call)
        if isinstance(event, events.Judged):
            await self._check_verdict(line, event)
        elif self.state and self._verdicts:
            self._verdicts.keep(line, event)
        if self.state:
            evolve(self.state, event, line.time_us)
        summary.fold(self.summary, recorded)
        provenance.fold(self._provenance, event)
        if isinstance(event, events.Completed):
            self._passed = event.totals.passed
        if isinstance(event, events.Completed | events.Cancelled):
            self._verdicts, self._cases_judged = None, set()

    def _note_answer(self, line: EventLine, call: int) -> None:
        own = self._answer_hashes[call] = _answer_hash(bytes(line.content)) if line.content else None
        if self.copies is None:
            return
        originals = self.copies._answer_hashes
        if call not in originals or (own and originals[call] not in (own, None)):
            message = f"Call {call}: this is not an answer that {self.copies.summary.id} gave."
            self._findings.mismatch(line.stream, line.position, message)

    def _admit(self, state: EpisodeState, event: events.Event) -> None:
        public_verdicts = self.summary.public_verdicts.values()
        if isinstance(event, events.Completed) and sum(public_verdicts) != self._public_steps:
            raise WrongState("The verdict of a public case is sealed or missing.")
        if (
            self.sealed
            and state.is_open
            and isinstance(event, events.Ending)
            and self._has_hidden_steps(state)
        ):
            self._admit_partly_seen(state, event)
            return
        decider.admit(state, event)
        if isinstance(event, events.Judged):
            case = (event.step // state.layout.cases, event.case_id)
            if case in self._cases_judged:
                raise WrongState(f"The case {event.case_id} is judged twice.")
            self._cases_judged.add(case)
        elif isinstance(event, events.Completed):
            self._findings.counts["scores"] += 1

    def _has_hidden_steps(self, state: EpisodeState) -> bool:
        return self._public_steps < state.layout.steps

    def _admit_partly_seen(self, state: EpisodeState, ending: events.Ending) -> None:
        """Each sealed verdict may be worth anything, so the ending need only be possible."""
        seen, stated, hidden = totals(state), ending.totals, self._sealed_verdicts
        scored = stated.passed + stated.failed
        possible = (
            stated.passed >= seen.passed
            and stated.failed >= seen.failed
            and hidden <= state.layout.steps - self._public_steps
            and scored == seen.passed + seen.failed + hidden
            and scored + stated.unscored == state.layout.steps
        )
        if state.spec.scoring == "case":
            possible &= stated.units == scored and 0 <= stated.points - seen.points <= hidden * FULL_POINTS
        else:
            possible &= 0 <= stated.points <= (stated.units - seen.units) * FULL_POINTS + seen.points
        if isinstance(ending, events.Completed):
            units = state.layout.calls if state.spec.scoring == "task" else state.layout.steps
            possible &= (stated.unscored, stated.units, stated.points) == (0, units, sum(ending.task_points))
            possible &= len(ending.task_points) == len(ending.task_passes) == state.layout.tasks
            possible &= all(0 <= passes <= state.spec.repeats for passes in ending.task_passes)
            self._findings.counts["scores_bounded"] += 1
        if not possible:
            raise WrongState("The totals cannot follow from the verdicts, whatever the sealed ones are.")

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
        if isinstance(event, events.Ending) and self.state and self.state.is_open:
            self._findings.mismatch(line.stream, line.position, reason)
        else:
            self._break(line, f"This {wire.name_of(event)} event could not have happened. {reason}")

    def _break(self, line: EventLine, message: str) -> None:
        self._findings.mismatch(line.stream, line.position, message)
        self.state = None


def _answer_hash(content: bytes) -> str:
    exchange = opened(content, Exchange)
    return digest_of((exchange.prompt, exchange.reply.text, exchange.reply.usage.finish_reason))
