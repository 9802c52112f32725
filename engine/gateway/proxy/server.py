"""The life of a harness's call: admitted, answered from the record or by the provider, kept, and returned."""

import asyncio
import contextlib
import hmac
import re
import secrets
import zlib
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog
from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, ProviderType
from runstone.engine.domain.transcript import HarnessRequest, RecordedCall, Transcript
from runstone.engine.gateway.proxy.admission import MAX_REQUEST_BYTES, admitted, admitted_headers
from runstone.engine.gateway.proxy.delivery import Delivery, whole_response
from runstone.engine.gateway.proxy.forwarding import Forwarded, Forwarding
from runstone.engine.gateway.proxy.outgoing import most_output_tokens
from runstone.engine.gateway.proxy.playback import Playback
from runstone.engine.gateway.proxy.protocols import FAMILIES, RESPONSES, Declined, Route, error_body, route_at
from runstone.engine.gateway.proxy.store import CallStore
from runstone.engine.halting import Halt
from runstone.engine.providers.adapters.reader import CHARACTERS_PER_TOKEN, Tokens
from runstone.engine.providers.client import Line

# Held against a budget for a call that sets no limit on its reply.
_USUAL_OUTPUT_TOKENS = 16_000
_ID = re.compile(rb'"id":\s*"([^"\\]{1,200})"')
_CLOSED = (401, "invalid_api_key", "This is not the key that the harness was given, or its run has ended.")

Told = Callable[[HarnessRequest, RecordedCall | None], Awaitable[None]]


class FixedModel(NamedTuple):
    """`line` is None where only the record may answer."""

    name: str
    provider_type: ProviderType
    settings: GenerationSettings
    line: Line | None


class RecordingGateway:
    """Serves one harness, under a key of its own.

    `on_playback` hears of each request, and any recorded call that answers it. It may raise Declined.
    """

    def __init__(
        self,
        model: FixedModel,
        store: CallStore,
        transcript: Transcript,
        playback: Playback,
        on_playback: Told,
    ) -> None:
        self.key = f"rsg-{secrets.token_hex(24)}"
        self._model, self._store, self._transcript = model, store, transcript
        self._playback, self._on_playback = playback, on_playback
        self._family = FAMILIES[model.provider_type]
        self._issued_ids: set[str] = set()
        self._in_flight: set[asyncio.Task[None]] = set()
        self._closing, self._cut_off = Halt(), Halt()

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        route = route_at(http.path, alt=http.query.get("alt")) if http.method == "POST" else None
        try:
            self._check_key(http)
            if route is None:
                return self._other_route(http)
            return await self._call(route, http)
        except Declined as error:
            return whole_response(error.status, error_body(route.family if route else self._family, error))

    async def close(self, grace_seconds: float) -> None:
        """The key dies now. Calls in flight are paid for, so each is kept, as far as it gets in this time."""
        self._closing.set()
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=grace_seconds)
            self._cut_off.set()
            await asyncio.gather(*self._in_flight)

    def _check_key(self, http: web.BaseRequest) -> None:
        given = [http.headers.get(name, "") for name in ("Authorization", "x-api-key", "x-goog-api-key")]
        keys = (
            key.rpartition(" ")[2].encode(errors="replace") for key in (*given, http.query.get("key", ""))
        )
        if self._closing.is_set or not any(hmac.compare_digest(key, self.key.encode()) for key in keys):
            raise Declined(*_CLOSED)

    def _other_route(self, http: web.BaseRequest) -> web.Response:
        if (http.method, http.path, self._family) == ("GET", "/v1/models", "OpenAI"):
            model = {"id": self._model.name, "object": "model", "created": 0, "owned_by": "runstone"}
            return web.json_response({"object": "list", "data": [model]})
        served = "Chat Completions, Responses, Anthropic's Messages and Gemini's generateContent"
        raise Declined(404, "unsupported_route", f"The gateway serves only {served}.")

    async def _call(self, route: Route, http: web.BaseRequest) -> web.StreamResponse:
        if route.family != self._family:
            raise Declined(
                400,
                "wrong_protocol",
                f"The harness speaks {route.family}'s protocol, but the model's provider speaks "
                f"{self._family}'s. Calls are not translated: use another model, or {self._family}'s SDK.",
            )
        body = await _body_of(http)
        request = admitted(route, body, self._issued_ids)
        recorded = self._playback.take(request)
        await self._on_playback(request, recorded)
        if recorded:
            answer = zlib.decompress(recorded.body)
            self._note_ids(route, answer)
            return whole_response(recorded.status, answer, streamed=recorded.streamed)
        if self._closing.is_set:
            raise Declined(*_CLOSED)
        expected = Tokens(
            len(body) // CHARACTERS_PER_TOKEN,
            most_output_tokens(request, self._model.settings) or _USUAL_OUTPUT_TOKENS,
        )
        # In a task of its own, a call is kept and charged even if its harness hangs up.
        delivery, headers = Delivery(route), admitted_headers(route, http.headers)
        call = asyncio.create_task(self._make(route, request, headers, expected, delivery))
        self._in_flight.add(call)
        call.add_done_callback(self._in_flight.discard)
        return await delivery.respond(http)

    async def _make(
        self, route: Route, request: HarnessRequest, headers: dict[str, str], expected: Tokens, to: Delivery
    ) -> None:
        try:
            if (line := self._model.line) is None:
                raise Declined(400, "not_recorded", "This request is not in the record.")
            async with self._store.permit(expected, free=route.free), line.slots:
                if self._closing.is_set or to.is_abandoned:
                    raise Declined(*_CLOSED)
                forwarding = Forwarding(line, request, headers, self._model.settings, to.send)
                outcome = await forwarding.outcome(self._closing, self._cut_off)
                line.traits = forwarding.traits
                if outcome.failure:
                    self._store.provider_failed(outcome.failure)
                call = RecordedCall(
                    self._transcript.add(request),
                    outcome.status,
                    zlib.compress(outcome.body, 1),
                    outcome.reply,
                    outcome.streamed,
                    route.free,
                    to.is_abandoned,
                )
                await self._store.keep(call, Tokens(0, 0) if route.free else _counted(outcome, expected))
            self._note_ids(route, outcome.body)
            to.finish(outcome.status, outcome.rest, streamed=outcome.streamed)
        except Declined as error:
            to.fail(error)
        except Exception as error:
            # Later calls would refer to pieces that were never stored.
            self._closing.set()
            structlog.get_logger().error("call_not_recorded", error=type(error).__name__)
            to.fail(Declined(500, "not_recorded", "The call could not be recorded, so no more are made."))

    def _note_ids(self, route: Route, answer: bytes) -> None:
        if route is RESPONSES:
            self._issued_ids.update(found.decode(errors="replace") for found in _ID.findall(answer))


async def _body_of(http: web.BaseRequest) -> bytes:
    if (http.content_length or 0) <= MAX_REQUEST_BYTES:
        with contextlib.suppress(web.HTTPRequestEntityTooLarge):
            if len(body := await http.read()) <= MAX_REQUEST_BYTES:
                return body
    raise Declined(413, "request_too_large", f"A request may have at most {MAX_REQUEST_BYTES:,} bytes.")


def _counted(outcome: Forwarded, expected: Tokens) -> Tokens:
    reply, usage = outcome.reply, outcome.reply.usage
    written = len(reply.text) + len(reply.reasoning or "") + sum(len(c.arguments) for c in reply.tool_calls)
    was_refused = not written and 400 <= outcome.status < 500
    return Tokens(
        (0 if was_refused else expected.input) if usage.input_tokens is None else usage.input_tokens,
        written // CHARACTERS_PER_TOKEN if usage.output_tokens is None else usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    )
