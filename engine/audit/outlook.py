"""What a first reading of an export tells a replay: which episodes it must remember after their ends."""

import contextlib
from collections.abc import Iterable

from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.events import Created, wire


class Outlook:
    def __init__(self, lines: Iterable[EventLine]) -> None:
        self.regraded_challenges: set[str] = set()
        self._rejudged: Shelf[str, bool] = Shelf()
        for line in lines:
            if line.version == 1 and b'"rejudges"' in bytes(line.body):
                self._note_rejudging(line)

    def is_rejudged(self, episode_id: str) -> bool:
        return bool(self._rejudged.peek(episode_id))

    def _note_rejudging(self, line: EventLine) -> None:
        # The replay reports an event that cannot be read.
        with contextlib.suppress(wire.UnreadableEvent, ValueError):
            if isinstance(event := wire.decode(line.type, line.body), Created) and event.spec.rejudges:
                self._rejudged[event.spec.rejudges] = True
                if event.spec.regrade:
                    self.regraded_challenges.add(event.spec.challenge.id)
