"""Taking a harness through its record again, so that it rebuilds its workspace."""

from collections import deque
from collections.abc import Sequence

from runstone.engine.domain.transcript import HarnessRequest, RecordedCall, RequestKey
from runstone.engine.gateway.proxy.playback import Playback, likeness

# The share of their words that two requests have in common, where they are one turn told twice.
MIN_LIKENESS = 0.7


class Restoring(Playback):
    """A time or a name that differs from one run to the next must not cost a harness its work.

    So where the record is one growing conversation, a request much like its next one gets that one's reply.
    """

    def __init__(self, calls: Sequence[RecordedCall]) -> None:
        super().__init__(calls)
        # How the harness first went another way, and the first turn that it got for another request.
        self.first_difference: str | None = None
        self._first_reworded_turn: int | None = None
        self._conversation = deque(self._one_conversation())

    def _one_conversation(self) -> list[RequestKey]:
        """The first requests, for as long as each is longer than the last. None if they may be questions."""
        turns = [(key, call) for key, call in self.recorded if not (call.free or call.abandoned)]
        lengths = [self.transcript.lengths[key.conversation] for key, _ in turns]
        end = next((at for at in range(1, len(turns)) if lengths[at] <= lengths[at - 1]), len(turns))
        goes_on = end > 1 or (len(turns) == 1 and turns[0][1].reply.tool_calls)
        return [key for key, _ in turns[:end]] if goes_on else []

    def take(self, request: HarnessRequest) -> RecordedCall | None:
        if (call := super().take(request)) or not self.unused:
            return call
        self.first_difference = self.first_difference or self.difference(request)
        while self._conversation and not self.waits_for(self._conversation[0]):
            self._conversation.popleft()
        if not (self._conversation and self._is_the_same_turn(request, self._conversation[0])):
            return None
        turn, call = self.take_by_key(self._conversation.popleft())
        self._first_reworded_turn = self._first_reworded_turn or turn
        return call

    def _is_the_same_turn(self, request: HarnessRequest, key: RequestKey) -> bool:
        if (request.route, len(request.messages)) != (key.route, self.transcript.lengths[key.conversation]):
            return False
        recorded = self.transcript.request(key)
        is_streamed_alike = request.fields.get("stream") == recorded.fields.get("stream")
        return is_streamed_alike and likeness(request, recorded) >= MIN_LIKENESS

    @property
    def diverged_at(self) -> int | None:
        return min(filter(None, (self._first_reworded_turn, self.first_unused_turn())), default=None)
