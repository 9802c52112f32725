"""A platform run: Runstone asks the model, and its one reply is the answer."""

import contextlib
import time

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.gateway.channel import Channel, in_full
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.solving.solver import DrawnAnswer, Solver, Unanswerable


class OneReply(Solver):
    is_costly = True

    def __init__(self, assignment: Assignment, channel: Channel) -> None:
        super().__init__(channel.halt)
        self._assignment, self._channel, self.lanes = assignment, channel, channel.concurrency

    def turn(self, draw: int) -> contextlib.AbstractAsyncContextManager[None]:
        return self._channel.turn()

    async def answer(self, draw: int) -> DrawnAnswer:
        request, private = self._assignment.request(draw), self._assignment.is_private(draw)
        began = time.monotonic()
        try:
            reply = await self._channel.complete(request, private=private)
        except ProviderFailure as failure:
            failed = events.ModelFailed(draw, private, failure.code, round((time.monotonic() - began) * 1000))
            raise Unanswerable(failure.code, in_full(failure), failed) from failure
        exchange = self._assignment.exchange(draw, reply)
        return DrawnAnswer(events.ModelResponded(draw, private, reply.usage), exchange)
