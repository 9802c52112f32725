"""The client that every caller of a model shares."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import aiohttp
import msgspec

from runstone.engine.domain.generation import GenerationSettings, ModelRequest, Reply
from runstone.engine.json_text import decode_json
from runstone.engine.providers.call import Lose, Pause, ProviderCall
from runstone.engine.providers.diagnosis import diagnose
from runstone.engine.providers.endpoint import Endpoint, open_session
from runstone.engine.providers.explanation import explain
from runstone.engine.providers.failure import Fault, ProviderFailure, Unanswered
from runstone.engine.providers.framing import whole_body
from runstone.engine.providers.settings import (
    Price,
    ProviderSettings,
    check_settings,
    price_of,
    provider_named,
    split_model,
)
from runstone.engine.providers.traits import Traits

PROBE_SECONDS = 6
_DESCRIBE_AGAIN_SECONDS = 30


@dataclass
class Line:
    """What it takes to send one model requests that are already in its provider's protocol."""

    session: aiohttp.ClientSession
    endpoint: Endpoint
    model_name: str
    slots: asyncio.Semaphore
    traits: Traits


class ModelClient:
    """An async context manager. Make one for a process: the providers' slots live in it."""

    _session: aiohttp.ClientSession

    def __init__(
        self, providers: Mapping[str, ProviderSettings], environ: Mapping[str, str] = os.environ
    ) -> None:
        self._providers = providers
        self._environ = environ
        self._endpoints: dict[str, Endpoint] = {}
        self._slots = {name: asyncio.Semaphore(provider.concurrency) for name, provider in providers.items()}
        self._last_answered: dict[str, float] = {}
        self._traits: dict[str, Traits] = {}
        self._describing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._describe_again_at: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        self._session = open_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def concurrency(self, model: str) -> int:
        return provider_named(self._providers, split_model(model)[0]).concurrency

    def price(self, model: str) -> Price | None:
        return price_of(self._providers, model)

    async def complete(
        self, model: str, request: ModelRequest, pause: Pause = asyncio.sleep, lose: Lose = lambda _: None
    ) -> Reply:
        """Raises ProviderFailure, or InvalidInput for an unknown provider or a setting it cannot take.

        `pause` does every wait between tries, and can raise to give the call up.
        """
        provider_name, name = split_model(model)
        endpoint = self._endpoint(provider_name)
        check_settings(endpoint.provider.type, request.settings)
        # The slot is kept through waits, so a provider that is limiting us gets fewer calls.
        async with self._slots[provider_name]:
            known = self._traits.get(model) or await self._described(endpoint, model, name)
            call, began = ProviderCall(self._session, endpoint, name, request, known, lose), time.monotonic()
            try:
                reply = await call.reply(pause)
            except Fault as fault:
                # If other calls got through meanwhile, this one was only unlucky.
                shut_out = self._last_answered.get(model, began) <= began
                fatal = shut_out and fault.code in call.retries.waited_out
                raise explain(fault, endpoint, name, fatal=fatal) from None
        self._last_answered[model] = time.monotonic()
        if call.traits != known:
            self._traits[model] = msgspec.structs.replace(call.traits, room_tokens=None)
        return reply

    async def line(self, model: str, settings: GenerationSettings) -> Line:
        """Raises as `complete` does before its first request."""
        provider_name, name = split_model(model)
        endpoint = self._endpoint(provider_name)
        check_settings(endpoint.provider.type, settings)
        # Only the way to ask for thinking differs from model to model.
        traits = await self._described(endpoint, model, name) if settings.reasoning_effort else Traits()
        return Line(self._session, endpoint, name, self._slots[provider_name], traits)

    async def probe(self, provider_name: str) -> str | None:
        """The provider's problem, or None if it answers. Lists its models, which costs no tokens."""
        try:
            await self._listing(self._endpoint(provider_name))
        except ProviderFailure as failure:
            return failure.message
        return None

    async def check(self, model: str, settings: GenerationSettings) -> None:
        """Raises as `complete` does where a call is sure to fail. Costs no tokens."""
        provider_name, name = split_model(model)
        endpoint = self._endpoint(provider_name)
        check_settings(endpoint.provider.type, settings)
        try:
            listing = await self._listing(endpoint)
        except ProviderFailure as failure:
            # A server or a key may allow calls and yet not list models.
            if failure.code in ("unreachable", "tls_failed", "bad_key"):
                raise
        else:
            if endpoint.protocol.lacks(name, listing):
                raise explain(Fault("model_not_found"), endpoint, name)

    async def _listing(self, endpoint: Endpoint) -> bytes:
        try:
            return await self._look_up(endpoint, endpoint.protocol.probe_path)
        except Fault as fault:
            if fault.code in ("model_not_found", "invalid_response"):
                fault.code = "wrong_address"
            raise explain(fault, endpoint, "") from None

    async def _described(self, endpoint: Endpoint, model: str, name: str) -> Traits:
        """The model's traits, asked for once. Gateways often lack the route, so the defaults must do too."""
        if (query := endpoint.protocol.description_query(name)) is None:
            return self._traits.setdefault(model, Traits())
        async with self._describing[endpoint.name]:
            if model in self._traits or time.monotonic() < self._describe_again_at.get(model, 0):
                return self._traits.get(model, Traits())
            try:
                traits = endpoint.protocol.traits_in(decode_json(await self._look_up(endpoint, *query)))
            except msgspec.DecodeError:
                traits = Traits()
            except Fault as fault:
                if fault.code not in ("wrong_address", "invalid_response"):
                    # This may pass, or the model may yet be fetched: a later call asks again.
                    self._describe_again_at[model] = time.monotonic() + _DESCRIBE_AGAIN_SECONDS
                    return Traits()
                traits = Traits()
            return self._traits.setdefault(model, traits)

    async def _look_up(self, endpoint: Endpoint, path: str, body: bytes | None = None) -> bytes:
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                return await endpoint.exchange(self._session, path, body, _json_body)
        except TimeoutError:
            raise Fault("unreachable") from None
        except Unanswered as response:
            raise diagnose(response, ModelRequest(())) from None

    def _endpoint(self, name: str) -> Endpoint:
        if name not in self._endpoints:
            self._endpoints[name] = Endpoint(name, provider_named(self._providers, name), self._environ)
        return self._endpoints[name]


async def _json_body(response: aiohttp.ClientResponse) -> bytes:
    body = await whole_body(response)
    if response.status != 200 or not body.lstrip().startswith((b"{", b"[")):
        raise Unanswered(body, response.status, response.headers)
    return body
