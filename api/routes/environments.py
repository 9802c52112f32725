"""Environments, their versions and their bindings."""

from functools import partial

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import environments
from runstone.api.views.catalog import (
    EnvironmentDefinition,
    EnvironmentVersion,
    NewBinding,
    NewEnvironment,
    NewEnvironmentRun,
    NewEnvironmentVersion,
)
from runstone.api.views.challenges import Binding
from runstone.api.views.common import Page
from runstone.api.views.episodes import Episode


@get("/", scope="read:challenges")
async def list_environments(
    request: ApiRequest, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[EnvironmentDefinition]:
    """Every environment with its versions and bindings, by name."""
    return await environments.list_(request.platform, limit=limit, cursor=cursor)


@get("/{name:str}", scope="read:challenges")
async def show_environment(request: ApiRequest, name: FromPath[str]) -> EnvironmentDefinition:
    """One environment with its versions and bindings."""
    return await environments.show(request.platform, name)


@post("/", scope="write:challenges", session_only=True)
async def define_environment(request: ApiRequest, data: JSONBody[NewEnvironment]) -> EnvironmentDefinition:
    """Names an environment, which has no version yet."""
    define = partial(environments.define, request.platform, request.caller, data)
    return await once(request, EnvironmentDefinition, lambda _: define())


@post("/{name:str}/versions", scope="write:challenges", session_only=True)
async def publish_environment(
    request: ApiRequest, name: FromPath[str], data: JSONBody[NewEnvironmentVersion | None] = None
) -> EnvironmentVersion:
    """Freezes a runtime, with this release's verifier and evaluator, under a digest."""
    publish = partial(
        environments.publish, request.platform, request.caller, name, data or NewEnvironmentVersion()
    )
    return await once(request, EnvironmentVersion, lambda _: publish())


@post("/{name:str}/bindings", scope="write:challenges", session_only=True)
async def bind_environment(request: ApiRequest, name: FromPath[str], data: JSONBody[NewBinding]) -> Binding:
    """Binds a version to a challenge, in place of any earlier binding, or unbinds it."""
    return await once(
        request, Binding, lambda _: environments.bind(request.platform, request.caller, name, data)
    )


@post("/runs", scope="run:episodes", feature="environment_runs")
async def start_environment_run(request: ApiRequest, data: JSONBody[NewEnvironmentRun]) -> Episode:
    """A platform run in the named environment version."""
    return await once(request, Episode, partial(environments.run, request.platform, request.caller, data))


_ROUTES = [
    list_environments,
    show_environment,
    define_environment,
    publish_environment,
    bind_environment,
    start_environment_run,
]
HANDLERS = [Router("/api/v1/environments", route_handlers=_ROUTES, tags=["Environments"])]
