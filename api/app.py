"""The Litestar application."""

import pkgutil
import secrets
import time
from importlib import import_module

import structlog
from litestar import Litestar
from litestar.datastructures import State
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from runstone.api import routes
from runstone.api.access import guard
from runstone.api.failures import error_response
from runstone.api.openapi import openapi_config
from runstone.api.pages.failures import not_found
from runstone.api.platform import Platform
from runstone.api.request import ApiRequest, releasing_turns

MAX_BODY_BYTES = 32_000_000

logger = structlog.get_logger()


def create_app(platform: Platform) -> Litestar:
    modules = [
        import_module(f"{routes.__name__}.{found.name}") for found in pkgutil.iter_modules(routes.__path__)
    ]
    return Litestar(
        route_handlers=[handler for module in modules for handler in module.HANDLERS],
        state=State({"platform": platform}),
        request_class=ApiRequest,
        guards=[guard],
        middleware=[releasing_turns],
        exception_handlers={Exception: error_response, 404: not_found, 405: error_response},
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=openapi_config(),
        logging_config=None,
    )


def with_request_ids(app: ASGIApp) -> ASGIApp:
    """Gives each request an id, in its reply and in every line logged for it."""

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
