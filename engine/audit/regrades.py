"""Checks that a regrade picked no run, left none out, counted none twice, and kept each disqualification."""

from collections import defaultdict

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.records import EventLine
from runstone.engine.domain import events

_Board = tuple[object, ...]


class Regrades:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._originals: dict[_Board, list[tuple[str, int]]] = defaultdict(list)
        # By the board that they left and the board that they joined: each original's regrade.
        self._moved: dict[tuple[_Board, _Board], dict[str, str]] = defaultdict(dict)
        self._as_of: dict[tuple[_Board, _Board], int] = defaultdict(int)
        self._disqualified: set[str] = set()

    def note_creation(
        self, line: EventLine, spec: events.EpisodeSpec, original: events.EpisodeSpec | None
    ) -> None:
        if spec.is_on_a_board and not spec.regrade:
            self._originals[_board(spec)].append((line.stream, line.position))
        elif spec.regrade and spec.rejudges and original:
            route = _board(original), _board(spec)
            if original.rejudges or route[0] == route[1] or spec.rejudges in self._moved[route]:
                self._findings.mismatch(line.stream, line.position, f"It counts {spec.rejudges} twice.")
            self._moved[route][spec.rejudges] = line.stream
            self._as_of[route] = max(self._as_of[route], spec.regrade.as_of)

    def note_disqualification(self, episode: str) -> None:
        self._disqualified.add(episode)

    def finish(self) -> None:
        for route, moved in self._moved.items():
            originals = self._originals[route[0]]
            # A regrade's own word on where it stopped cannot excuse a run older than one that it took.
            as_of = max([self._as_of[route], *(position for each, position in originals if each in moved)])
            for original, position in originals:
                if original not in moved and position < as_of:
                    self._findings.mismatch(original, position, "A regrade moved its board, and left it out.")
                elif (
                    original in moved
                    and original in self._disqualified
                    and moved[original] not in self._disqualified
                ):
                    self._findings.mismatch(
                        moved[original], None, f"It regrades {original}, which is disqualified."
                    )


def _board(spec: events.EpisodeSpec) -> _Board:
    return spec.challenge, spec.environment, spec.runner
