"""Gives each request an id, in its reply and in every line logged for it."""

import secrets
import time

import structlog
from litestar.types import ASGIApp, Message, Receive, Scope, Send

logger = structlog.get_logger()


def with_request_ids(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        request_id, began = secrets.token_hex(8), time.monotonic()
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request=request_id)

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *added]
                took = round((time.monotonic() - began) * 1000, 1)
                # The query is left out, since an invitation's secret travels there.
                logger.info(
                    "request",
                    method=scope.get("method"),
                    path=scope["path"],
                    status=message["status"],
                    ms=took,
                )
            await send(message)

        await app(scope, receive, send_with_id)

    return serve
