"""Harnesses."""

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody

from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import harnesses
from runstone.api.views.common import Page
from runstone.engine.domain.events import HarnessRef
from runstone.sandbox.harness.source import MAX_HARNESS_BYTES, HarnessSource


# Files come as base64.
@post("/", scope="build:images", request_max_body_size=MAX_HARNESS_BYTES * 3 // 2)
async def publish_harness(request: ApiRequest, data: JSONBody[HarnessSource]) -> HarnessRef:
    """Publishes a version of one of the caller's harnesses. The same source keeps its version."""
    return await once(
        request, HarnessRef, lambda _: harnesses.publish(request.platform, request.caller, data)
    )


@get("/", scope="read:episodes", or_scope="build:images")
async def list_harnesses(
    request: ApiRequest,
    owner: FromQuery[str | None] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[HarnessRef]:
    """The latest version of each harness."""
    return await harnesses.list_(request.platform, owner=owner, limit=limit, cursor=cursor)


@get("/{owner:str}/{name:str}", scope="build:images", or_scope="audit")
async def show_harness_source(
    request: ApiRequest, owner: FromPath[str], name: FromPath[str]
) -> HarnessSource:
    """For its owner, operators and auditors. End the name in @VERSION for an earlier one."""
    return await harnesses.source_of(request.platform, request.caller, owner, name)


HANDLERS = [
    Router(
        "/api/harnesses",
        route_handlers=[publish_harness, list_harnesses, show_harness_source],
        tags=["Harnesses"],
    )
]
