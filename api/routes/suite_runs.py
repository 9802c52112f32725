"""Starting, reading and stopping suite runs."""

from functools import partial

from litestar import Router, get, post
from litestar.handlers import BaseRouteHandler
from litestar.params import FromPath, JSONBody

from runstone.api.access import Connection
from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit, Wait
from runstone.api.services.suite_runs import steering, table
from runstone.api.views.common import Page, Status
from runstone.api.views.episodes import Cancellation, Resumption
from runstone.api.views.suite_runs import NewSuiteRun, SuiteRun, SuiteRunEntry


async def _its_owner_only(connection: Connection, _: BaseRouteHandler) -> None:
    """A guard, so that a stranger is refused before their body is read."""
    request = ApiRequest(connection.scope)
    await steering.own_record(request.platform, request.caller, request.path_params["id"])


@post("/", scope="run:episodes")
async def start_suite_run(request: ApiRequest, data: JSONBody[NewSuiteRun]) -> SuiteRun:
    """Starts an episode for each challenge and model, or none if any is refused."""
    return await once(request, SuiteRun, partial(steering.start, request.platform, request.caller, data))


@get("/", scope="read:episodes")
async def list_suite_runs(
    request: ApiRequest, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[SuiteRunEntry]:
    """Suite runs, newest first."""
    return await table.list_(request.platform, request.caller, limit=limit, cursor=cursor)


@get("/{id:str}", scope="read:episodes", or_scope="run:episodes")
async def show_suite_run(request: ApiRequest, id: FromPath[str], wait: Wait = 0) -> SuiteRun:
    """Its cells, with intervals, costs and differences. With `wait`, the reply comes as soon as it ends."""
    return await table.show(request.platform, request.caller, id, wait=wait)


@post("/{id:str}/resume", scope="run:episodes", guards=[_its_owner_only], status_code=200)
async def resume_suite_run(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Resumption | None] = None
) -> SuiteRun:
    """Reopens every failed cell for its unscored steps. `max_cost_usd` is a new cap on the whole."""
    return await steering.resume(request.platform, request.caller, id, data.max_cost_usd if data else None)


@post("/{id:str}/cancel", scope="run:episodes", guards=[_its_owner_only], status_code=200)
async def cancel_suite_run(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Cancellation | None] = None
) -> Status:
    """Cancels every cell that has not ended, for good."""
    return await steering.cancel(request.platform, request.caller, id, force=bool(data and data.force))


_ROUTES = [start_suite_run, list_suite_runs, show_suite_run, resume_suite_run, cancel_suite_run]
HANDLERS = [Router("/api/suites", route_handlers=_ROUTES, tags=["Suite runs"])]
