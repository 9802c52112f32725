"""The OpenAPI schema, with what Litestar cannot see: the error shape, and what each guard asks for."""

from collections.abc import Iterator
from typing import Any, cast, get_args

import msgspec
from litestar import Litestar, Request, Router
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.routes import HTTPRoute

from runstone import __version__
from runstone.api.access import SESSION_COOKIE, scopes_of
from runstone.api.examples import BODIES
from runstone.api.views.common import ErrorReply

_ERRORS = {
    "400": "The request is not valid.",
    "401": "The key is missing, unknown or revoked.",
    "403": "The caller may not do this.",
    "404": "There is no such thing.",
    "409": "Its present state does not allow this.",
    "413": "The request is too large.",
    "429": "A usage limit was reached. See Retry-After.",
    "503": "This is switched off, or the database is away.",
}
_SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
}
_IDEMPOTENCY_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 255}}


class _Json(JsonRenderPlugin):
    def render(self, request: Request[Any, Any, Any], openapi_schema: dict[str, Any]) -> bytes:
        return msgspec.json.encode(schema_of(request.app))


def openapi_config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="Runstone",
        version=__version__,
        # Litestar takes the whole of this path, and /schema itself is a page.
        openapi_router=Router(
            "/schema/openapi.json", route_handlers=[], include_in_schema=False, opt={"scope": None}
        ),
        use_handler_docstrings=True,
        render_plugins=[_Json()],
    )


def schema_of(app: Litestar) -> dict[str, Any]:
    if "schema" not in app.state:
        app.state["schema"] = _described(app)
    return cast("dict[str, Any]", app.state["schema"])


def _bytes_as_base64(node: object) -> None:
    """Litestar describes bytes as text of their own length, and they are sent in base64."""
    if isinstance(node, dict) and node.get("contentEncoding") == "utf-8":
        node.clear()
        node.update(type="string", contentEncoding="base64")
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _bytes_as_base64(child)


def _described(app: Litestar) -> dict[str, Any]:
    schema = app.openapi_schema.to_schema()
    _bytes_as_base64(schema)
    bodies = {handler: _body_of(handler) for _, _, handler in routes_of(app) if handler.parsed_data_field}
    # msgspec describes the bodies that it decodes. Litestar would leave out every bound of 0.
    (error, *_), shapes = msgspec.json.schema_components(
        [ErrorReply, *bodies.values()], ref_template="#/components/schemas/{name}"
    )
    schema["components"]["schemas"] |= shapes
    schema["components"]["securitySchemes"] = _SCHEMES
    schema["components"]["responses"] = {
        status: {"description": meaning, "content": {"application/json": {"schema": error}}}
        for status, meaning in _ERRORS.items()
    }
    for path, method, handler in routes_of(app):
        if not (operation := schema["paths"].get(path, {}).get(method.lower())):
            continue
        options = handler.opt
        operation["responses"] |= {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
        ways_in = [] if options.get("public") else ["session"] if options.get("session_only") else _SCHEMES
        operation["security"] = [{scheme: []} for scheme in ways_in]
        if scopes := scopes_of(handler):
            operation["x-scope"] = " ".join(scopes)
        if method == "POST" and "201" in operation["responses"]:
            operation["parameters"] = [*operation.get("parameters", ()), _IDEMPOTENCY_KEY]
        if handler.parsed_data_field:
            operation["requestBody"]["required"] = not handler.parsed_data_field.is_optional
            if example := BODIES.get(bodies[handler].__name__):
                operation["requestBody"]["content"]["application/json"]["example"] = example
        if "also_empty" in options:
            operation["responses"]["204"] = {"description": options["also_empty"]}
        if "also_media_type" in options:
            operation["responses"]["200"]["content"][options["also_media_type"]] = {}
    return schema


def _body_of(handler: HTTPRouteHandler) -> type:
    annotation = handler.parsed_fn_signature.parameters["data"].annotation
    return cast("type", (get_args(annotation) or [annotation])[0])


def routes_of(app: Litestar) -> Iterator[tuple[str, str, HTTPRouteHandler]]:
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, (handler, _) in route.route_handler_map.items():
                if method != "OPTIONS":
                    yield route.path_format, method, handler
