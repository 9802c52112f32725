"""One call to the provider. Events go on to the harness as they come, but those that end a reply wait."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import aiohttp
import msgspec

from runstone.engine.domain.generation import GenerationSettings, Message, ModelRequest, Reply
from runstone.engine.domain.transcript import HarnessRequest
from runstone.engine.gateway.proxy.outgoing import outgoing
from runstone.engine.gateway.proxy.protocols import CHAT, RESPONSES, ROUTES, Declined, error_body, error_event
from runstone.engine.gateway.proxy.store import CallStore
from runstone.engine.halting import Halt, Halted
from runstone.engine.json_text import decode_json
from runstone.engine.providers import framing
from runstone.engine.providers.adapters.reader import TooLong
from runstone.engine.providers.client import Line
from runstone.engine.providers.diagnosis import diagnose
from runstone.engine.providers.explanation import explain
from runstone.engine.providers.failure import Fault, ProviderFailure, Unanswered
from runstone.engine.providers.replies import reply_from
from runstone.engine.providers.retry import Retries
from runstone.engine.providers.tool_names import ToolNames

MAX_STREAM_BYTES = 128_000_000
# Events before the first token wait for it this long, so that an overload just then can still be tried again.
OPENING_SECONDS = 5

_END_OF_EVENT = re.compile(rb"\n\r?\n")
_NO_CHOICES = re.compile(rb'"choices":\s*\[\s*\].*"usage":\s*\{|"usage":\s*\{.*"choices":\s*\[\s*\]')
_NO_TOOLS = ToolNames(())
# What a request or the model brought about. The harness gets the provider's own error, and may mend it.
_OF_THE_REQUEST = frozenset(
    (
        *("bad_request", "context_overflow", "over_rate_limit", "tools_refused", "content_filter"),
        *("out_of_tokens", "looped", "unreadable_call"),
    )
)


class Forwarded(NamedTuple):
    """`body` is all of the response, and `rest` its end, which the harness has not been sent."""

    status: int
    streamed: bool
    body: bytes
    rest: bytes
    reply: Reply
    failure: ProviderFailure | None = None


class Forwarding:
    def __init__(
        self,
        line: Line,
        request: HarnessRequest,
        headers: dict[str, str],
        settings: GenerationSettings,
        send: Callable[[bytes], None],
        store: CallStore,
    ) -> None:
        self.traits = line.traits
        self._line, self._request, self._headers, self._settings = line, request, headers, settings
        self._route, self._send, self._secrets = ROUTES[request.route], send, line.endpoint.secrets
        self._retries, self._store = Retries(line.endpoint.provider), store
        self._sent: list[bytes] = []
        self._begin()

    async def outcome(self, closing: Halt, cut_off: Halt) -> Forwarded:
        """A failure is tried again until `closing` is set, unless some of the reply has gone on."""
        line = self._line
        while True:
            adapter, path, payload, _ = self._outgoing
            try:
                async with cut_off.interrupting():
                    await line.endpoint.exchange(
                        line.session, path, payload, self._receive, **self._headers | adapter.own_headers()
                    )
                return self._ended()
            except TooLong:
                return self._declined(Declined(400, "reply_too_long", "The reply is longer than is kept."))
            except Halted:
                return self._declined(Declined(503, "closed", "The harness ended before this call did."))
            except Unanswered as response:
                # An error that quotes the request must not be read for the request's words.
                fault = diagnose(response, ModelRequest((Message("user", payload.decode()),)))
            except Fault as broken:
                fault = broken
            if self._reader.finish_reason is not None and self._streamed:
                return self._ended()
            is_lost = not (self._route.free or fault.code in _OF_THE_REQUEST)
            if is_lost and (billed := self._reader.billed(len(payload), fault.code)):
                self._store.lose(billed)
            if self._sent or not await self._may_try_again(fault, closing):
                return self._failed(fault)
            self._begin()

    def _begin(self) -> None:
        self._outgoing = outgoing(self._request, self._line, self._settings, self.traits)
        self._reader = self._outgoing.adapter.reader({})
        self._held: list[bytes] = []
        self._streamed, self._began = False, time.monotonic()

    async def _may_try_again(self, fault: Fault, closing: Halt) -> bool:
        # Some servers refuse what the gateway adds to a request.
        traits = msgspec.structs.replace(self._outgoing.adapter.corrected_by(fault), streams=True)
        if outgoing(self._request, self._line, self._settings, traits).payload != self._outgoing.payload:
            self.traits = traits
            return True
        if (wait := self._retries.wait_after(fault)) is not None:
            with suppress(Halted):
                async with closing.interrupting():
                    await self._store.pause(wait, fault.code)
                return True
        return False

    async def _receive(self, response: aiohttp.ClientResponse) -> None:
        start = await framing.opening(self._reader, response)
        self._streamed = framing.is_event_stream(start)
        if self._streamed:
            return await self._relay(response, start)
        body = await framing.whole_body(response, start)
        if not self._route.free:
            framing.read_whole(self._reader, response, body)
        return self._held.append(self._struck(body))

    async def _relay(self, response: aiohttp.ClientResponse, chunk: bytes) -> None:
        events, unfinished, size = framing.Events(self._reader, json_lines=False), bytearray(), 0
        while chunk:
            searched, start = max(0, len(unfinished) - 2), 0
            unfinished += chunk
            for end in [found.end() for found in _END_OF_EVENT.finditer(unfinished, searched)]:
                self._take(events, bytes(unfinished[start:end]))
                start = end
            del unfinished[:start]
            if (size := size + len(chunk)) > MAX_STREAM_BYTES:
                raise TooLong
            if self._reader.ended:
                return await framing.linger(response)
            chunk = await response.content.readany()
        if unfinished.strip():
            self._take(events, bytes(unfinished) + b"\n\n")
        return self._reader.end_of_stream()

    def _take(self, events: framing.Events, event: bytes) -> None:
        events.feed(event)
        if self._outgoing.hides_usage and self._reader.usage and _NO_CHOICES.search(event):
            return
        self._held.append(self._struck(event))
        # A harness acts on the event that ends a reply, so that one waits until the call is durable.
        if self._reader.finish_reason is not None or self._reader.ended:
            return
        if self._reader.began or time.monotonic() - self._began > OPENING_SECONDS:
            self._sent.append(b"".join(self._held))
            self._held.clear()
            self._send(self._sent[-1])

    def _struck(self, data: bytes) -> bytes:
        return self._secrets.struck_from(data.decode(errors="replace")).encode()

    def _ended(self, status: int = 200, failure: ProviderFailure | None = None) -> Forwarded:
        reply = reply_from(
            [self._reader],
            self._outgoing.adapter,
            _NO_TOOLS,
            self._secrets,
            {},
            latency_ms=round((time.monotonic() - self._began) * 1000),
            retries=self._retries.made,
        )
        rest = b"".join(self._held)
        return Forwarded(status, self._streamed, b"".join(self._sent) + rest, rest, reply, failure)

    def _failed(self, fault: Fault) -> Forwarded:
        endpoint = self._line.endpoint
        failure = explain(fault, endpoint, self._line.model_name)
        status = fault.status if fault.status and 400 <= fault.status < 600 else None
        names_no_model = fault.code == "model_not_found" and not fault.mentions("model")
        if (self._route is RESPONSES or self._route.free) and (
            names_no_model or fault.code == "wrong_address"
        ):
            problem = f"The provider {endpoint.name!r} does not serve {self._route.path.lstrip(':')}."
            return self._declined(Declined(404, "unsupported_route", problem))
        needs_responses = (
            fault.code == "model_not_found" and fault.mentions("v1/responses") and self._route is CHAT
        )
        if fault.code not in _OF_THE_REQUEST and not needs_responses:
            return self._declined(Declined(status or 502, failure.code, failure.message), failure)
        with suppress(msgspec.DecodeError):
            error = self._secrets.struck_from_error(
                msgspec.json.encode(decode_json(fault.body.encode())).decode()
            )
            if "error" in decode_json(error.encode(), dict):
                return self._with_error(status or 400, error.encode())
        return self._declined(Declined(status or 400, failure.code, failure.message))

    def _declined(self, error: Declined, failure: ProviderFailure | None = None) -> Forwarded:
        return self._with_error(error.status, error_body(self._route.family, error), failure)

    def _with_error(self, status: int, error: bytes, failure: ProviderFailure | None = None) -> Forwarded:
        self._streamed = bool(self._sent)
        self._held = [error_event(self._route, error) if self._streamed else error]
        self._reader.interrupt("other")
        return self._ended(status, failure)
