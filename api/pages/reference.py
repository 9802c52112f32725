"""The API reference, drawn from the OpenAPI schema."""

from typing import Any

import msgspec
from litestar import get

from runstone.api.examples import as_curl
from runstone.api.openapi import schema_of
from runstone.api.pages.rendering import Html, render
from runstone.api.request import ApiRequest

_BOUNDS = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
)


@get("/schema", scope=None)
async def reference_page(request: ApiRequest) -> Html:
    schema = schema_of(request.app)
    topics: dict[str, list[tuple[str, str, dict[str, Any]]]] = {}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            topics.setdefault(operation.get("tags", ["Other"])[0], []).append((method, path, operation))
    return render(
        request, "reference", topics=topics, components=schema["components"], as_curl=as_curl, terms=_terms
    )


def _terms(schema: dict[str, Any]) -> str:
    """A value's bounds and default, such as "1 to 1,000; default 1"."""
    options = schema.get("oneOf") or schema.get("anyOf") or ()
    facts = {name: value for part in (*options, schema) for name, value in part.items()}
    terms = []
    for lowest, highest, unit in _BOUNDS:
        low, high = (f"{facts[name]:,.19g}" if name in facts else None for name in (lowest, highest))
        if low or high:
            terms.append(
                (f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}")
                + unit
            )
    if "exclusiveMinimum" in facts:
        terms.append(f"more than {facts['exclusiveMinimum']:g}")
    if facts.get("default") is not None:
        terms.append(f"default {msgspec.json.encode(facts['default']).decode()}")
    return "; ".join(terms)


HANDLERS = [reference_page]
