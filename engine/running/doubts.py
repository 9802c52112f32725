"""Which proposals reached the log after all, in a commit whose outcome an outage hid."""

from collections.abc import Hashable

from runstone.engine.domain import events
from runstone.engine.log.appending import NewEvent
from runstone.engine.log.store import StoredEvent


class Doubts:
    """A commit is all or nothing, so a proposal has landed if its last entry is where it was sent."""

    def __init__(self) -> None:
        self.landed: set[Hashable] = set()
        self._sent: dict[int, dict[Hashable, NewEvent]] = {}

    def add(self, proposal: Hashable, version: int, last: NewEvent) -> None:
        self._sent.setdefault(version, {})[proposal] = last

    def clear(self) -> None:
        """After a commit that is known to have landed, no earlier one can."""
        self.landed.clear()
        self._sent.clear()

    def see(self, row: StoredEvent, event: events.Event) -> None:
        for proposal, (sent, blob) in self._sent.get(row.version, {}).items():
            if sent == event and (blob and blob.commitment) == row.content_commitment:
                self.landed.add(proposal)
