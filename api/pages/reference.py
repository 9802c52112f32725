"""The API reference, drawn from the OpenAPI schema."""

from typing import Any

from litestar import get

from runstone.api.openapi import schema_of
from runstone.api.pages.rendering import Html, render
from runstone.api.request import ApiRequest


@get("/schema", scope=None)
async def reference_page(request: ApiRequest) -> Html:
    schema = schema_of(request.app)
    topics: dict[str, list[tuple[str, str, dict[str, Any]]]] = {}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            topics.setdefault(operation.get("tags", ["Other"])[0], []).append((method, path, operation))
    return render(request, "reference", topics=topics, components=schema["components"])


HANDLERS = [reference_page]
