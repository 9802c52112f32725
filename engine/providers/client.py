"""The client that every caller of a model shares."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Self

import aiohttp
import msgspec

from runstone.engine.domain.generation import (
    MAX_ANSWER_BYTES,
    FinishReason,
    GenerationSettings,
    ModelRequest,
    Reply,
    Usage,
)
from runstone.engine.providers.adapters.base import Answer, Fields, token_count
from runstone.engine.providers.diagnosis import diagnose
from runstone.engine.providers.endpoint import Endpoint, open_session
from runstone.engine.providers.explanation import explain
from runstone.engine.providers.failure import Fault, ProviderFailure
from runstone.engine.providers.retry import Retries
from runstone.engine.providers.settings import (
    MAX_MODEL_LENGTH,
    ProviderSettings,
    check_settings,
    provider_named,
    split_model,
)

Pause = Callable[[float], Awaitable[None]]

PROBE_SECONDS = 6

# Outcomes of the model's that some providers report as errors. They are scored, as they are elsewhere.
_EMPTY_ANSWERS: dict[str, FinishReason] = {"content_filter": "content_filter", "out_of_tokens": "length"}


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
        self._last_answered: dict[tuple[str, str], float] = {}

    async def __aenter__(self) -> Self:
        self._session = open_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def concurrency(self, model: str) -> int:
        return provider_named(self._providers, split_model(model)[0]).concurrency

    async def complete(self, model: str, request: ModelRequest, pause: Pause = asyncio.sleep) -> Reply:
        """Raises ProviderFailure, or InvalidInput for an unknown provider or a setting it cannot take.

        `pause` does every wait between tries, and can raise to give the call up.
        """
        provider_name, name = split_model(model)
        endpoint = self._endpoint(provider_name)
        check_settings(endpoint.provider.type, request.settings)
        # The slot is kept through waits, so a provider that is limiting us gets fewer calls.
        async with self._slots[provider_name]:
            return await self._with_retries(endpoint, name, request, pause)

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
            if endpoint.adapter.lacks(name, listing):
                raise explain(Fault("model_not_found"), endpoint, name)

    async def _listing(self, endpoint: Endpoint) -> bytes:
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                status, headers, body = await endpoint.exchange(self._session, endpoint.adapter.probe_path)
        except TimeoutError:
            fault = Fault("unreachable")
        except Fault as caught:
            fault = caught
        else:
            if status == 200 and body.lstrip().startswith((b"{", b"[")):
                return body
            fault = diagnose(status, headers, body, ModelRequest(()))
            if fault.code in ("model_not_found", "invalid_response"):
                fault.code = "wrong_address"
        raise explain(fault, endpoint, "")

    def _endpoint(self, name: str) -> Endpoint:
        if name not in self._endpoints:
            self._endpoints[name] = Endpoint(name, provider_named(self._providers, name), self._environ)
        return self._endpoints[name]

    async def _with_retries(
        self, endpoint: Endpoint, model: str, request: ModelRequest, pause: Pause
    ) -> Reply:
        retries = Retries(endpoint.provider)
        began = time.monotonic()
        while True:
            try:
                reply = await self._attempt(endpoint, model, request, retries.made)
            except Fault as caught:
                fault = caught
            else:
                self._last_answered[endpoint.name, model] = time.monotonic()
                return reply
            if request.response_schema is not None and fault.code in ("bad_request", "setting_refused"):
                # Not every model can be held to a schema, and the caller checks the reply in any case.
                request = msgspec.structs.replace(request, response_schema=None)
                retries.made += 1
                continue
            wait = retries.wait_after(fault)
            if wait is None:
                # If other calls got through meanwhile, this one was only unlucky.
                shut_out = self._last_answered.get((endpoint.name, model), began) <= began
                raise explain(fault, endpoint, model, fatal=fault.code == "rate_limited" and shut_out)
            await pause(wait)

    async def _attempt(self, endpoint: Endpoint, model: str, request: ModelRequest, retries: int) -> Reply:
        adapter = endpoint.adapter
        sent = adapter.fields(model, request)
        payload = msgspec.json.encode(sent | adapter.prompt(request))
        began = time.monotonic()
        status, headers, body = await endpoint.exchange(
            self._session, adapter.path(model), payload, **adapter.headers_for(sent)
        )
        latency_ms = round((time.monotonic() - began) * 1000)
        try:
            answer = adapter.answer(body, sent) if 200 <= status < 300 else None
        except msgspec.DecodeError:
            answer = None
        if answer is None:
            fault = diagnose(status, headers, body, request)
            if fault.code not in _EMPTY_ANSWERS:
                raise fault
            answer = Answer("", _EMPTY_ANSWERS[fault.code])
        return _reply(answer, endpoint, model, sent, latency_ms, retries)


def _reply(
    answer: Answer, endpoint: Endpoint, model: str, sent: Fields, latency_ms: int, retries: int
) -> Reply:
    """Make what a provider said fit for the log."""
    struck = endpoint.secrets.struck_from
    text, reasoning = struck(answer.text), struck(answer.reasoning or "")
    if max(len(text.encode()), len(reasoning.encode())) > MAX_ANSWER_BYTES:
        raise Fault("reply_too_large")
    answered_by = struck(answer.model)[:MAX_MODEL_LENGTH] if isinstance(answer.model, str) else ""
    input_tokens, output_tokens = token_count(answer.input_tokens), token_count(answer.output_tokens)
    price, cost = endpoint.provider.prices.get(model), None
    if price is not None and input_tokens is not None and output_tokens is not None:
        cost = round((input_tokens * price.input + output_tokens * price.output) * 1000)
    usage = Usage(
        finish_reason=answer.finish_reason,
        answered_by=answered_by if answered_by and answered_by.isprintable() else None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_nanodollars=cost,
        latency_ms=latency_ms,
        retries=retries,
    )
    return Reply(text, usage, reasoning or None, sent)
