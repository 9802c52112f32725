"""Claims each task, gets its answer and sends it."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from runstone.api.views.episodes import Episode
from runstone.api.views.runs import Answer, Claim
from runstone.cli.client import Client
from runstone.cli.client.following import OUTAGE_SECONDS
from runstone.cli.own_machine.sources import AnswerSource
from runstone.cli.own_machine.unsent import Unsent
from runstone.engine.domain.generation import Reply
from runstone.engine.errors import LimitReached, Unavailable, WrongState
from runstone.engine.providers.failure import ProviderFailure

T = TypeVar("T")

# A claim whose reply was lost in an outage is freed afterwards, and claimed in another round.
ROUNDS = 3


class Answering:
    def __init__(
        self,
        client: Client,
        episode_id: str,
        source: AnswerSource,
        unsent: Unsent,
        show: Callable[[Episode], None],
    ) -> None:
        self._runs, self._id, self._source, self._show = client.runs, episode_id, source, show
        self._unsent = unsent
        self._may_have_lost_a_claim = False
        self._failures: list[ProviderFailure] = []
        self._outage: Unavailable | LimitReached | None = None

    async def run(self) -> list[ProviderFailure]:
        """Returns when no task is left or the episode has ended, with the calls that gave no answer."""
        for _ in range(ROUNDS):
            self._may_have_lost_a_claim = False
            try:
                await asyncio.gather(*(self._lane() for _ in range(self._source.lanes)))
            except WrongState as refusal:
                if refusal.code != "EPISODE_NOT_RUNNING":
                    raise
                break
            if self._outage:
                raise self._outage
            if self._failures or not self._may_have_lost_a_claim:
                break
            try:
                await self._call(partial(self._runs.release, self._id))
            except WrongState:
                break
        return self._failures

    async def _lane(self) -> None:
        """An outage ends it quietly, so that the other lanes' calls can finish and be kept."""
        try:
            while not any(failure.fatal for failure in self._failures[-self._source.lanes :]):
                if (claim := await self._call(partial(self._runs.claim, self._id))) is None:
                    return
                await self._answer(claim)
        except (Unavailable, LimitReached) as refusal:
            self._outage = refusal

    async def _answer(self, claim: Claim) -> None:
        draw = claim.case_ids[0], claim.repeat
        try:
            if draw not in self._unsent:
                self._unsent[draw] = await self._source.answer(claim)
            await self._send(claim, self._unsent[draw])
        except ProviderFailure as failure:
            self._failures.append(failure)
        except WrongState as refusal:
            if refusal.code not in ("CLAIM_EXPIRED", "ALREADY_ANSWERED"):
                raise
        else:
            self._unsent.pop(draw, None)

    async def _send(self, claim: Claim, reply: Reply) -> None:
        usage = reply.usage
        answer = Answer(
            claim.claim_id,
            reply.text,
            usage.finish_reason,
            usage.input_tokens,
            usage.output_tokens,
            usage.latency_ms,
            reply.tool_calls,
        )
        self._show((await self._call(partial(self._runs.answer, self._id, answer, wait=0))).episode)

    async def _call(self, request: Callable[[], T]) -> T:
        """Outlasts a restart of the server. An answer sent twice counts once."""
        give_up_at = time.monotonic() + OUTAGE_SECONDS
        while not self._outage:
            try:
                return await asyncio.to_thread(request)
            except (Unavailable, LimitReached) as refusal:
                if time.monotonic() > give_up_at or refusal.code == "RUN_PROTOCOL_DISABLED":
                    raise
                self._may_have_lost_a_claim |= isinstance(refusal, Unavailable)
                await asyncio.sleep(1)
        raise self._outage
