"""Checks that a regrade picked no run, left none out, counted none twice, and kept each disqualification."""

from collections.abc import Container

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain import events


class Regrades:
    """`challenges` are those that have any. Boards go by numbers, given in the order that they are met."""

    def __init__(self, challenges: Container[str], findings: Findings) -> None:
        self._challenges, self._findings = challenges, findings
        self._numbers: dict[tuple[object, ...], int] = {}
        # Each run's id, position and board.
        self._originals: Shelf[str, tuple[str, int, int]] = Shelf()
        # By the board that runs left, and then the one that they joined: the position of the last to move.
        self._routes: dict[int, dict[int, int]] = {}
        # By the board that it joined and its original: each regrade's id.
        self._moved: Shelf[str, str] = Shelf()
        self._disqualified: Shelf[str, bool] = Shelf()

    def note_creation(
        self, line: EventLine, spec: events.EpisodeSpec, original: events.EpisodeSpec | None
    ) -> None:
        if spec.challenge.id not in self._challenges:
            return
        if spec.is_on_a_board and not spec.regrade:
            self._originals[line.stream] = line.stream, line.position, self._board(spec)
        elif spec.regrade and original:
            left, joined = self._board(original), self._board(spec)
            if original.rejudges or left == joined or self._moved.peek(f"{joined} {spec.rejudges}"):
                self._findings.mismatch(line.stream, line.position, f"It counts {spec.rejudges} twice.")
            self._moved[f"{joined} {spec.rejudges}"] = line.stream
            self._routes.setdefault(left, {})[joined] = line.position

    def note_disqualification(self, episode: str) -> None:
        self._disqualified[episode] = True

    def finish(self) -> None:
        """A regrade must take in every run that the log held when it was written."""
        for original, position, board in self._originals.values():
            for joined, moved_at in self._routes.get(board, {}).items():
                regrade = self._moved.peek(f"{joined} {original}")
                if not regrade and position < moved_at:
                    self._findings.mismatch(original, position, "A regrade moved its board, and left it out.")
                elif regrade and self._disqualified.peek(original) and not self._disqualified.peek(regrade):
                    self._findings.mismatch(regrade, None, f"It regrades {original}, which is disqualified.")

    def _board(self, spec: events.EpisodeSpec) -> int:
        return self._numbers.setdefault((spec.challenge, spec.environment, spec.runner), len(self._numbers))
