"""Loopback servers that speak each provider's protocol. test_real_shapes.py checks them by the SDKs."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, Message, ModelRequest
from runstone.engine.loopback import loopback_server
from runstone.engine.providers.client import ModelClient
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.settings import ProviderSettings
from tests.support.provider_replies import reply_body, stream_of

TYPES = ("openai-compatible", "openai", "anthropic", "google-ai", "ollama")
# The last is an OpenAI model that has only the Responses API.
KINDS = (*TYPES, "responses")
KEY = "test-key/0123456789abcdef"
MODEL = "tiny"
SYSTEM, QUESTION = "Be brief.", "What is 2 + 2?"

_CHAT = "/v1/chat/completions"
_GEMINI = f"/v1beta/models/{MODEL}"
# The paths that answer, the one that lists models, and the one that describes a model.
_PATHS = {
    "openai-compatible": ([_CHAT], "/v1/models", None),
    "openai": ([_CHAT], "/v1/models", None),
    "responses": (["/v1/responses"], "/v1/models", None),
    "anthropic": (["/v1/messages", "/v1/messages/count_tokens"], "/v1/models", f"/v1/models/{MODEL}"),
    "google-ai": ([f"{_GEMINI}:generateContent", f"{_GEMINI}:streamGenerateContent"], "/v1beta/models", None),
    "ollama": (["/api/chat"], "/api/tags", "/api/show"),
}


@dataclass
class Says:
    """A reply's body, which is streamed if the request asks for that."""

    body: dict


@dataclass
class Streamed:
    """Events sent one by one, each after `gap` seconds. Then the server does `then(call)`, or just ends."""

    events: Iterable[bytes]
    gap: float = 0
    then: Callable | None = None


def error(kind, status, message, *, headers=None, **fields):
    """An error in the provider's own envelope, with `fields` beside its message."""
    if kind == "ollama":
        body = {"error": message}
    elif kind == "anthropic":
        body = {"type": "error", "error": {"type": "invalid_request_error", "message": message} | fields}
    elif kind == "google-ai":
        body = {"error": {"code": status, "message": message} | fields}
    else:
        body = {"error": {"message": message, "type": "invalid_request_error", "code": None} | fields}
    return web.json_response(body, status=status, headers=headers)


@dataclass
class Call:
    path: str
    headers: Mapping[str, str]
    body: dict
    request: web.BaseRequest

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "alt=sse" in self.path


@dataclass
class FakeProvider:
    """Gives each of `replies` in turn, then the last for ever.

    A reply is an answer's text, Says, Streamed, a JSON body to send whole, an HTTP response, or a function
    from the Call to one of those.
    """

    kind: str
    replies: list
    origin: str = ""
    calls: list[Call] = field(default_factory=list)
    models: tuple[str, ...] = (f"{MODEL}:latest",)
    listing: web.Response | None = None
    description: dict | None = None
    described: int = 0
    turned_away: int = 0

    @property
    def base_url(self):
        return self.origin if self.kind in ("anthropic", "google-ai", "ollama") else f"{self.origin}/v1"

    async def handle(self, request):
        chat_paths, listing_path, description_path = _PATHS[self.kind]
        if request.path == listing_path:
            listed = web.json_response({"models": [{"name": name, "model": name} for name in self.models]})
            return listed if self.listing is None else _copy(self.listing)
        if request.path == description_path and self.description:
            self.described += 1
            return web.json_response(self.description)
        if (self.kind, request.path) == ("responses", _CHAT):
            self.turned_away += 1
            words = "This model is only supported in v1/responses and not in v1/chat/completions."
            return error("openai", 404, words, param="model")
        if request.path not in chat_paths:
            return web.Response(status=404, text="404 page not found")
        call = Call(request.path_qs, request.headers, json.loads(await request.read()), request)
        self.calls.append(call)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = await _result(reply(call)) if callable(reply) else reply
        reply = Says(reply_body(self.kind, reply)) if isinstance(reply, str) else reply
        if isinstance(reply, Says):
            reply = Streamed(stream_of(self.kind, reply.body)) if call.streams else reply.body
        if isinstance(reply, Streamed):
            return await self._stream(reply, call)
        return _copy(reply) if isinstance(reply, web.Response) else web.json_response(reply)

    async def _stream(self, reply, call):
        media = "application/x-ndjson" if self.kind == "ollama" else "text/event-stream"
        response = web.StreamResponse(headers={"Content-Type": media})
        await response.prepare(call.request)
        for event in reply.events:
            await asyncio.sleep(reply.gap)
            await response.write(event)
        if reply.then:
            await _result(reply.then(call))
        return response


async def _result(value):
    return await value if inspect.isawaitable(value) else value


async def never(_):
    await asyncio.Event().wait()


def hang_up(call):
    call.request.transport.close()
    return {}


async def failure_of(call):
    with pytest.raises(ProviderFailure) as raised:
        await call
    return raised.value


def _copy(response):
    return web.Response(status=response.status, headers=response.headers, body=response.body)


@asynccontextmanager
async def fake_provider(kind, *replies):
    provider = FakeProvider(kind, list(replies or ["4"]))
    async with loopback_server(provider.handle) as provider.origin:
        yield provider


def client_for(kind, base_url, **table):
    """A client whose provider `lab` hardly waits between tries."""
    table = {"api_key_env": "LAB_KEY", "backoff_seconds": 0.001} | table
    kind = "openai" if kind == "responses" else kind
    return ModelClient({"lab": ProviderSettings(type=kind, base_url=base_url, **table)}, {"LAB_KEY": KEY})


@asynccontextmanager
async def connected(kind, *replies, **table):
    async with fake_provider(kind, *replies) as server, client_for(kind, server.base_url, **table) as client:
        yield server, client


async def ask(client, question=QUESTION, *, schema=None, **settings):
    messages = (Message("system", SYSTEM), Message("user", question))
    return await client.complete(
        f"lab:{MODEL}", ModelRequest(messages, GenerationSettings(**settings), schema)
    )
