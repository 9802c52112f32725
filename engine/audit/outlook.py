"""What a first reading of an export tells a replay: what later events will say about earlier ones."""

import contextlib
from collections.abc import Iterable

from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.events import Created, Event, wire
from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased


class Outlook:
    """`erased` holds the positions of the events whose content was erased."""

    def __init__(self, lines: Iterable[EventLine]) -> None:
        self.regraded_challenges: set[str] = set()
        self.erased: set[int] = set()
        self._rejudged: Shelf[str, bool] = Shelf()
        for line in lines:
            if line.stream == LOG_STREAM or (line.version == 1 and b'"rejudges"' in bytes(line.body)):
                # The replay reports an event that cannot be read.
                with contextlib.suppress(wire.UnreadableEvent, ValueError):
                    self._note(wire.decode(line.type, line.body))

    def is_rejudged(self, episode_id: str) -> bool:
        return bool(self._rejudged.peek(episode_id))

    def _note(self, event: Event) -> None:
        if isinstance(event, BlobErased):
            self.erased.add(event.position)
        elif isinstance(event, Created) and event.spec.rejudges:
            self._rejudged[event.spec.rejudges] = True
            if event.spec.regrade:
                self.regraded_challenges.add(event.spec.challenge.id)
