"""What a first reading of an export tells a replay, so that it can forget each episode as soon as it may."""

import contextlib

from runstone.engine.audit.records import EventLine
from runstone.engine.audit.verifying import Reader
from runstone.engine.domain.events import Created, wire


class Outlook:
    """Raises NotProved where the file does not verify."""

    def __init__(self, reader: Reader) -> None:
        self._last_positions: dict[str, int] = {}
        self._rejudged: set[str] = set()
        for _ in reader.results():
            pass
        for line in reader.events():
            self._last_positions[line.stream] = line.position
            if line.version == 1 and b'"rejudges"' in bytes(line.body):
                self._note_rejudging(line)
        reader.finish()

    def is_last_mention(self, line: EventLine) -> bool:
        """Whether no later event goes on with this one's stream, or copies its answers."""
        return self._last_positions.get(line.stream) == line.position and line.stream not in self._rejudged

    def is_rejudged(self, episode_id: str) -> bool:
        return episode_id in self._rejudged

    def _note_rejudging(self, line: EventLine) -> None:
        # The replay reports an event that cannot be read.
        with contextlib.suppress(wire.UnreadableEvent, ValueError):
            if isinstance(event := wire.decode(line.type, line.body), Created) and event.spec.rejudges:
                self._rejudged.add(event.spec.rejudges)
