"""Checks that a regrade left out no run or answer, counted no run twice, and kept each disqualification."""

from collections.abc import Iterator

from msgspec import Struct

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.outlook import Outlook
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import task_count
from runstone.engine.domain.events import wire
from runstone.engine.domain.ranking.v2 import REGRADE_IS_OVER

_ANSWERED, _BEGUN = (wire.WIRE_TYPES[shape] for shape in (events.ModelResponded, events.TrialAdvanced))


class _Run(Struct, gc=False):
    """A run on a board, or a regrade. `undrawn` counts its draws that have nothing on record."""

    id: str
    position: int
    challenge: str
    board: int
    undrawn: int
    has_workspace: bool
    # Of a regrade: how many its original had when it began.
    may_be_undrawn: int | None = None
    ending: events.Ending | None = None
    is_disqualified: bool = False


class Regrades:
    """Boards go by numbers, given in the order that they are met."""

    def __init__(self, outlook: Outlook, findings: Findings) -> None:
        self._outlook, self._findings = outlook, findings
        self._boards: dict[tuple[object, ...], int] = {}
        self._runs: Shelf[str, _Run] = Shelf()
        # By the board that runs left, and then the one that they joined: the position of the last to move.
        self._routes: dict[int, dict[int, int]] = {}
        # By the board that it joined and its original: each regrade's id.
        self._moved: Shelf[str, str] = Shelf()
        self._streams_with_erasures: set[str] = set()

    def note_creation(
        self, line: EventLine, created: events.Created, original: events.EpisodeSpec | None
    ) -> None:
        spec = created.spec
        if not (spec.is_on_a_board and spec.challenge.id in self._outlook.regraded_challenges):
            return
        draws = task_count(created.task_sizes) * spec.repeats
        run = _Run(
            line.stream, line.position, spec.challenge.id, self._board(spec), draws, spec.has_workspace
        )
        if spec.regrade:
            source = self._runs.peek(spec.rejudges or "")
            run.may_be_undrawn = source.undrawn if source else draws
        if spec.regrade and original:
            left, move = self._board(original), f"{run.board} {spec.rejudges}"
            if original.rejudges or left == run.board or self._moved.peek(move):
                self._findings.mismatch(line.stream, line.position, f"It counts {spec.rejudges} twice.")
            self._moved[move] = line.stream
            self._routes.setdefault(left, {})[run.board] = line.position
        self._runs[line.stream] = run

    def take(self, line: EventLine, event: events.Event | None) -> None:
        """Any other event. It is None where the line is sealed, which does not hide its type."""
        if not self._outlook.regraded_challenges:
            return
        if line.position in self._outlook.erased:
            self._streams_with_erasures.add(line.stream)
        if (run := self._runs.get(line.stream)) is None:
            return
        if line.type == _ANSWERED or (line.type == _BEGUN and run.may_be_undrawn is not None):
            run.undrawn -= 1
        elif isinstance(event, events.Ending):
            run.ending = event
        elif isinstance(event, events.Resumed):
            run.ending = None
        elif isinstance(event, events.Disqualified):
            run.is_disqualified = True

    def finish(self) -> None:
        """A regrade must take in every run that the log held when it was written."""
        for run in self._runs.values():
            routes = self._routes.get(run.board, {}) if run.may_be_undrawn is None else {}
            for joined, moved_at in routes.items():
                if regrade := self._runs.peek(self._moved.peek(f"{joined} {run.id}") or ""):
                    for fault in self._faults(run, regrade):
                        self._findings.mismatch(regrade.id, None, f"It regrades {run.id}, {fault}.")
                elif run.position < moved_at:
                    message = "A regrade moved its board, and left it out."
                    self._findings.mismatch(run.id, run.position, message)

    def _faults(self, original: _Run, regrade: _Run) -> Iterator[str]:
        if original.is_disqualified and not regrade.is_disqualified:
            yield "which is disqualified"
        reason = regrade.ending.stop_reason if isinstance(regrade.ending, events.Failed) else None
        is_over = regrade.ending is not None and (reason is None or reason in REGRADE_IS_OVER)
        has_lost = not self._streams_with_erasures.isdisjoint((original.id, original.challenge))
        if not is_over or regrade.is_disqualified or has_lost:
            return
        if reason == "erased" and not regrade.has_workspace:
            yield "and says that answers were erased, of which there is no record"
        elif reason != "erased" and regrade.undrawn > (regrade.may_be_undrawn or 0):
            yield "and leaves some of its answers out"

    def _board(self, spec: events.EpisodeSpec) -> int:
        return self._boards.setdefault((spec.challenge, spec.environment, spec.runner), len(self._boards))
