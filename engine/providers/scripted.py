"""A loopback OpenAI-compatible endpoint whose answers come from a function, not a model."""

import inspect
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web

from runstone.engine.domain.generation import Reply
from runstone.engine.json_text import decode_json
from runstone.engine.loopback import loopback_server

_Scripted = str | Reply | web.Response
Script = Callable[[str, list[dict[str, Any]]], _Scripted | Awaitable[_Scripted]]


class _ChatRequest(msgspec.Struct):
    model: str
    messages: list[dict[str, Any]]
    stream: bool | None = None


@asynccontextmanager
async def scripted_endpoint(answer: Script, *, port: int = 0) -> AsyncIterator[str]:
    """Yield a base URL.

    `answer(model, messages)` gives the reply's text, a Reply with tool calls, or a whole HTTP response.
    """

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
        if isinstance(reply, web.Response):
            return reply
        return chat_completion(
            reply, model=chat.model, prompt_tokens=len(body) // 4, stream=bool(chat.stream)
        )

    async with loopback_server(handle, port=port) as origin:
        yield f"{origin}/v1"


def chat_completion(
    reply: str | Reply,
    *,
    model: str = "scripted",
    finish_reason: str = "stop",
    prompt_tokens: int = 1,
    stream: bool = False,
) -> web.Response:
    """A completion, whole or as a stream. Its token counts are estimates, at four characters to a token."""
    text, calls = (reply, ()) if isinstance(reply, str) else (reply.text, reply.tool_calls)
    written = (len(text) + sum(len(call.arguments) for call in calls)) // 4 + 1
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": written,
        "total_tokens": prompt_tokens + written,
    }
    message: dict[str, Any] = {"role": "assistant", "content": text, "refusal": None}
    if calls:
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        message["tool_calls"] = [
            {
                "index": i,
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": c.arguments},
            }
            for i, c in enumerate(calls)
        ]
    kind = "chat.completion.chunk" if stream else "chat.completion"
    head = {"id": "chatcmpl-scripted", "object": kind, "created": int(time.time()), "model": model}
    choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": finish_reason}
    # Unlike msgspec, the standard encoder can write a lone surrogate, as real providers do.
    if not stream:
        return web.json_response(head | {"choices": [choice | {"logprobs": None}], "usage": usage})
    chunks = (head | {"choices": [choice]}, head | {"choices": [], "usage": usage})
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return web.Response(body=events.encode(), content_type="text/event-stream")
