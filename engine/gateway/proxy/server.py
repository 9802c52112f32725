"""The life of a harness's call: admitted, answered from the record or by the provider, kept, and returned."""

import asyncio
import contextlib
import hmac
import re
import secrets
import zlib
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec
from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, ProviderType
from runstone.engine.domain.transcript import HarnessRequest, RecordedCall, Transcript
from runstone.engine.gateway.proxy.admission import admitted, admitted_headers
from runstone.engine.gateway.proxy.counting import counted_tokens, expected_tokens
from runstone.engine.gateway.proxy.delivery import Delivery, whole_response
from runstone.engine.gateway.proxy.forwarding import Forwarded, Forwarding
from runstone.engine.gateway.proxy.intake import Intake
from runstone.engine.gateway.proxy.playback import Playback
from runstone.engine.gateway.proxy.protocols import (
    FAMILIES,
    RESPONSES,
    ROUTES,
    Declined,
    Route,
    error_body,
    route_at,
)
from runstone.engine.gateway.proxy.store import CallStore
from runstone.engine.halting import Halt, Halted
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.client import Line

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
        # What kept a call from being recorded, after which the gateway made no more.
        self.failure: Exception | None = None
        self.heard_another_protocol = False
        self._intake = Intake()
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
            response = whole_response(
                error.status, error_body(route.family if route else self._family, error)
            )
            if error.status == 429:
                response.headers["x-should-retry"] = "true"
            return response

    async def close(self, grace_seconds: float) -> None:
        """The key dies now. Calls in flight are paid for, so each is kept, as far as it gets in this time."""
        self._closing.set()
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=grace_seconds)
            self._cut_off.set()
            await asyncio.gather(*self._in_flight)

    async def abort(self) -> None:
        """For when nothing more can be kept."""
        self._closing.set()
        for call in self._in_flight:
            call.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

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
            self.heard_another_protocol = True
            raise Declined(
                400,
                "wrong_protocol",
                f"The harness speaks {route.family}'s protocol, but the model's provider speaks "
                f"{self._family}'s. Calls are not translated: use another model, or {self._family}'s SDK.",
            )
        with contextlib.ExitStack() as held:
            body = await self._intake.read(http)
            held.callback(self._intake.release, len(body))
            request = admitted(route, body, self._issued_ids)
            recorded = self._playback.take(request)
            await self._on_playback(request, recorded)
            if recorded:
                answer = zlib.decompress(recorded.body)
                self._note_ids(request, answer)
                return whole_response(recorded.status, answer, streamed=recorded.streamed)
            expected = expected_tokens(request, len(body), self._model.settings)
            delivery, headers = Delivery(route), admitted_headers(route, http.headers)
            # In a task of its own, a call is kept and charged even if its harness hangs up.
            call = asyncio.create_task(self._answer(request, headers, expected, delivery))
            self._in_flight.add(call)
            call.add_done_callback(self._in_flight.discard)
            release = held.pop_all().close
            call.add_done_callback(lambda _: release())
        return await delivery.respond(http)

    async def _answer(
        self, request: HarnessRequest, headers: dict[str, str], expected: Tokens, to: Delivery
    ) -> None:
        try:
            outcome = await self._make(request, headers, expected, to)
            self._note_ids(request, outcome.body)
            to.finish(outcome.status, outcome.rest, streamed=outcome.streamed)
        except Declined as error:
            to.fail(error)
        except Halted:
            to.fail(Declined(*_CLOSED))
        except Exception as error:
            # Later calls would refer to pieces that were never stored.
            self.failure = self.failure or error
            self._closing.set()
            to.fail(Declined(500, "not_recorded", "The call could not be recorded, so no more are made."))

    async def _make(
        self, request: HarnessRequest, headers: dict[str, str], expected: Tokens, to: Delivery
    ) -> Forwarded:
        """The call is durable on return."""
        line, store, is_free = self._model.line, self._store, ROUTES[request.route].free
        if line is None:
            raise Declined(400, "not_recorded", "This request is not in the record.")
        async with contextlib.AsyncExitStack() as held:
            async with self._closing.interrupting():
                await held.enter_async_context(store.permit(expected, free=is_free))
                await held.enter_async_context(line.slots)
            if to.is_abandoned:
                raise Declined(*_CLOSED)
            forwarding = Forwarding(line, request, headers, self._model.settings, to.send, store)
            outcome = await forwarding.outcome(self._closing, self._cut_off)
            line.traits = forwarding.traits
            if outcome.failure:
                store.provider_failed(outcome.failure)
            status, reply, body = outcome.status, outcome.reply, zlib.compress(outcome.body, 1)
            stored = self._transcript.add(request)
            call = RecordedCall(stored, status, body, reply, outcome.streamed, is_free, to.is_abandoned)
            is_charged_apart = outcome.failure is not None
            await store.keep(
                call, Tokens(0, 0) if is_free or is_charged_apart else counted_tokens(reply, status, expected)
            )
        return outcome

    def _note_ids(self, request: HarnessRequest, answer: bytes) -> None:
        """A response repeats its request's tools and schemas, where a harness can write any id."""
        if ROUTES[request.route] is RESPONSES:
            issued = set(_ID.findall(answer)).difference(_ID.findall(msgspec.json.encode(request.fields)))
            self._issued_ids.update(found.decode(errors="replace") for found in issued)
