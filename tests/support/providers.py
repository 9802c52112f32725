"""Loopback servers that speak each provider's protocol. test_real_shapes.py checks them by the SDKs."""

import inspect
import json
from collections.abc import Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, Message, ModelRequest
from runstone.engine.providers.client import ModelClient
from runstone.engine.providers.scripted import loopback_server
from runstone.engine.providers.settings import ProviderSettings

TYPES = ("openai-compatible", "openai", "anthropic", "google-ai", "ollama")
KEY = "test-key/0123456789abcdef"
MODEL = "tiny"
ANSWERED_BY = "tiny-2026"
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
SYSTEM, QUESTION = "Be brief.", "What is 2 + 2?"

_OPENAI_PATHS = ("/v1/chat/completions", "/v1/models")
_PATHS = {
    "openai-compatible": _OPENAI_PATHS,
    "openai": _OPENAI_PATHS,
    "anthropic": ("/v1/messages", "/v1/models"),
    "google-ai": (f"/v1beta/models/{MODEL}:generateContent", "/v1beta/models"),
    "ollama": ("/api/chat", "/api/tags"),
}


def reply_body(kind, text, *, cut_off=False, reasoning=None):
    if kind == "anthropic":
        thought = [{"type": "thinking", "thinking": reasoning, "signature": "c2ln"}] if reasoning else []
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": ANSWERED_BY,
            "content": thought + ([{"type": "text", "text": text}] if text else []),
            "stop_reason": "max_tokens" if cut_off else "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
    if kind == "google-ai":
        parts = [{"text": reasoning, "thought": True}] if reasoning else []
        parts += [{"text": text}] if text else []
        content = {"role": "model"} | ({"parts": parts} if parts else {})
        return {
            "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut_off else "STOP"}],
            "modelVersion": ANSWERED_BY,
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS - 2,
                "thoughtsTokenCount": 2,
            },
        }
    message = {"role": "assistant", "content": text}
    finish = "length" if cut_off else "stop"
    if kind == "ollama":
        return {
            "model": ANSWERED_BY,
            "message": message | ({"thinking": reasoning} if reasoning else {}),
            "done": True,
            "done_reason": finish,
            "prompt_eval_count": INPUT_TOKENS,
            "eval_count": OUTPUT_TOKENS,
        }
    message |= {"reasoning_content": reasoning} if reasoning else {}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": ANSWERED_BY,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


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


@dataclass
class FakeProvider:
    """Gives each of `replies` in turn, then the last for ever.

    A reply is an answer's text, a JSON body, an HTTP response, or a function from the Call to one of those.
    """

    kind: str
    replies: list
    origin: str = ""
    calls: list[Call] = field(default_factory=list)
    models: tuple[str, ...] = (f"{MODEL}:latest",)
    listing: web.Response | None = None

    @property
    def base_url(self):
        return f"{self.origin}/v1" if self.kind.startswith("openai") else self.origin

    async def handle(self, request):
        chat_path, listing_path = _PATHS[self.kind]
        if request.path == listing_path:
            listed = web.json_response({"models": [{"name": name, "model": name} for name in self.models]})
            return listed if self.listing is None else _copy(self.listing)
        if request.path != chat_path:
            return web.Response(status=404, text="404 page not found")
        call = Call(request.path_qs, request.headers, json.loads(await request.read()), request)
        self.calls.append(call)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(call) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        reply = reply_body(self.kind, reply) if isinstance(reply, str) else reply
        return _copy(reply) if isinstance(reply, web.Response) else web.json_response(reply)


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
