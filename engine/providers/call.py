"""One call to a model, from its first request to its reply.

Only a provider's own failure is tried again. Whatever the model did, be it to refuse, loop, write nonsense
or run on for too long, is its reply: asking again would give it a second chance.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
import msgspec

from runstone.engine.domain.generation import MAX_ANSWER_BYTES, FinishReason, ModelRequest, Reply
from runstone.engine.providers.adapters.base import Adapter, Fields
from runstone.engine.providers.adapters.reader import ReplyReader, Tokens, TooLong
from runstone.engine.providers.adapters.registry import adapter_for
from runstone.engine.providers.diagnosis import diagnose
from runstone.engine.providers.endpoint import Endpoint
from runstone.engine.providers.failure import Fault, Unanswered
from runstone.engine.providers.framing import read_into
from runstone.engine.providers.replies import reply_from
from runstone.engine.providers.retry import Retries
from runstone.engine.providers.tool_names import ToolNames
from runstone.engine.providers.traits import Traits

# Takes the seconds to wait, and the code of the fault that is being waited out.
Pause = Callable[[float, str], Awaitable[object]]
# Takes the tokens of a response that was paid for, and is no part of any reply.
Lose = Callable[[Tokens], object]

_MAX_CORRECTIONS = 12
_MAX_PARTS = 64
# Outcomes of the model's that some providers report as errors.
_OUTCOMES: dict[str, FinishReason] = {
    "content_filter": "content_filter",
    "out_of_tokens": "length",
    "looped": "length",
    "unreadable_call": "other",
}
# Once the model is writing, these mean that it wrote for too long.
_LIMITS = ("overtime", "context_overflow", "no_room_for_reply")


class ProviderCall:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        endpoint: Endpoint,
        model: str,
        request: ModelRequest,
        traits: Traits,
        lose: Lose,
    ) -> None:
        self.traits, self._lose = traits, lose
        self.retries = Retries(endpoint.provider)
        self._session, self._endpoint, self._model = session, endpoint, model
        self._names = ToolNames(request.tools)
        self._request = self._names.applied_to(request)
        self._corrections = 0
        self._parts: list[ReplyReader] = []
        self._seconds, self._prompt_size = 0.0, 0

    async def reply(self, pause: Pause) -> Reply:
        """Raises the Fault at which it gave up."""
        try:
            return await self._whole_reply(pause)
        except BaseException:
            for part in self._parts:
                self._give_up(part)
            raise

    async def _whole_reply(self, pause: Pause) -> Reply:
        while True:
            adapter = adapter_for(self._endpoint.provider, self._model, self._request, self.traits)
            sent = adapter.fields()
            try:
                self._parts.append(await self._attempt(adapter, sent))
            except Fault as fault:
                if not self._corrected(adapter, fault):
                    if (wait := self.retries.wait_after(fault)) is None:
                        raise
                    await pause(wait, fault.code)
                continue
            if not self._should_continue():
                return reply_from(
                    self._parts,
                    adapter,
                    self._names,
                    self._endpoint.secrets,
                    sent,
                    latency_ms=round(self._seconds * 1000),
                    retries=self.retries.made,
                )

    async def _attempt(self, adapter: Adapter, sent: Fields) -> ReplyReader:
        continuation = self._parts[-1].continuation if self._parts else None
        payload = msgspec.json.encode(sent | adapter.prompt() | (continuation or {}))
        reader, began, self._prompt_size = adapter.reader(sent), time.monotonic(), len(payload)
        try:
            await self._endpoint.exchange(
                self._session, adapter.path(), payload, partial(read_into, reader), **adapter.own_headers()
            )
        except TooLong:
            reader.interrupt("length")
        except Unanswered as response:
            self._settle(reader, diagnose(response, self._request))
        except Fault as fault:
            self._settle(reader, fault)
        except asyncio.CancelledError:
            self._give_up(reader)
            raise
        self._seconds += time.monotonic() - began
        if reader.ended and reader.usage is None and self._model in adapter.provider.prices:
            # Some servers count tokens only in a plain reply, and a limit on cost needs the counts.
            self.traits = msgspec.structs.replace(self.traits, streams=False)
        return reader

    def _settle(self, reader: ReplyReader, fault: Fault) -> None:
        """End the reply where it stands if that is the model's doing. Otherwise raise the fault."""
        if reader.finish_reason is not None:
            # The whole answer came, and only what follows it was lost.
            return
        if fault.code == "unreadable_call":
            reader.add_unreadable_call(fault.detail)
        if fault.code in _OUTCOMES:
            reader.interrupt(_OUTCOMES[fault.code])
        elif fault.code in _LIMITS and (reader.began or self._parts):
            reader.interrupt("length")
        else:
            self._give_up(reader, fault.code)
            raise fault

    def _give_up(self, reader: ReplyReader, fault: str = "connection_lost") -> None:
        if billed := reader.billed(self._prompt_size, fault):
            self._lose(billed)

    def _corrected(self, adapter: Adapter, fault: Fault) -> bool:
        """Whether the refusal showed how to ask in a way that the provider takes."""
        if self._corrections == _MAX_CORRECTIONS:
            return False
        if (traits := adapter.corrected_by(fault)) != self.traits:
            self.traits = traits
        elif self._request.response_schema is not None and fault.refuses_request:
            # Not every model can be held to a schema, and the caller checks the reply in any case.
            self._request = msgspec.structs.replace(self._request, response_schema=None)
        else:
            return False
        self._corrections += 1
        return True

    def _should_continue(self) -> bool:
        if self._parts[-1].continuation is None:
            return False
        limit = self._request.settings.max_tokens
        return (
            len(self._parts) < _MAX_PARTS
            and self._seconds < self._endpoint.provider.max_reply_seconds
            and sum(part.size for part in self._parts) <= MAX_ANSWER_BYTES
            and (limit is None or sum(part.tokens().output or 0 for part in self._parts) < limit)
        )
