"""A loopback OpenAI-compatible endpoint whose answers come from a function, not a model."""

import asyncio
import inspect
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from runstone.engine.json_text import decode_json

Script = Callable[[str, list[dict[str, Any]]], str | web.Response | Awaitable[str | web.Response]]
Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_MAX_REQUEST_BYTES = 64_000_000


class _ChatRequest(msgspec.Struct):
    model: str
    messages: list[dict[str, Any]]


@asynccontextmanager
async def scripted_endpoint(answer: Script, *, port: int = 0) -> AsyncIterator[str]:
    """Yield a base URL. `answer(model, messages)` gives the reply's text, or a whole HTTP response."""

    async def handle(request: web.BaseRequest) -> web.Response:
        if request.path == "/v1/models":
            return web.json_response({"object": "list", "data": []})
        if request.path != "/v1/chat/completions":
            return web.Response(status=404)
        body = await request.read()
        try:
            chat = decode_json(body, _ChatRequest)
        except msgspec.DecodeError as error:
            problem = {"message": str(error), "type": "invalid_request_error"}
            return web.json_response({"error": problem}, status=400)
        reply = answer(chat.model, chat.messages)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, str):
            return chat_completion(reply, model=chat.model, prompt_tokens=len(body) // 4)
        return reply

    async with loopback_server(handle, port=port) as origin:
        yield f"{origin}/v1"


def chat_completion(
    text: str, *, model: str = "scripted", finish_reason: str = "stop", prompt_tokens: int = 1
) -> web.Response:
    """A whole completion. Its token counts are estimates, at four characters to a token."""
    completion_tokens = len(text) // 4 + 1
    message = {"role": "assistant", "content": text, "refusal": None}
    completion = {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
    }
    # Unlike msgspec, the standard encoder can write a lone surrogate, as real providers do.
    return web.Response(body=json.dumps(completion).encode(), content_type="application/json")


@asynccontextmanager
async def loopback_server(handle: Handler, *, port: int = 0) -> AsyncIterator[str]:
    """Yield the origin of an HTTP server on 127.0.0.1. A handler ends when its client leaves."""
    loop = asyncio.get_running_loop()
    server = web.Server(
        handle,
        request_factory=partial(web.BaseRequest, loop=loop, client_max_size=_MAX_REQUEST_BYTES),
        handler_cancellation=True,
        access_log=None,
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
