"""Defining, publishing and binding environments."""

from litestar import get, post
from litestar.params import FromPath

from runstone.api.pages.formats import link
from runstone.api.pages.forms import as_request, filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.paging import MAX_LIMIT
from runstone.api.request import ApiRequest
from runstone.api.services import challenges, environments
from runstone.api.views.catalog import NewBinding, NewEnvironment, NewEnvironmentVersion
from runstone.engine.errors import Refusal

ENVIRONMENTS_SHOWN = 20


@get("/environments", scope="read:challenges")
async def environments_page(request: ApiRequest) -> Html:
    return await _environments(request, {})


@post("/environments", scope="write:challenges", session_only=True)
async def define_environment(request: ApiRequest) -> Html:
    form = await filled_in(request)
    try:
        await environments.define(request.platform, request.caller, as_request(NewEnvironment, form))
    except Refusal as refusal:
        return await _environments(request, form, refusal)
    return redirect("/environments")


@post("/environments/{name:str}/versions", scope="write:challenges", session_only=True)
async def publish_version(request: ApiRequest, name: FromPath[str]) -> Html:
    try:
        asked = as_request(NewEnvironmentVersion, await filled_in(request))
        await environments.publish(request.platform, request.caller, name, asked)
    except Refusal as refusal:
        return await _environments(request, {}, refusal)
    return redirect("/environments")


@post("/environments/{name:str}/bindings", scope="write:challenges", session_only=True)
async def bind_version(request: ApiRequest, name: FromPath[str]) -> Html:
    try:
        asked = as_request(NewBinding, await filled_in(request))
        await environments.bind(request.platform, request.caller, name, asked)
    except Refusal as refusal:
        return await _environments(request, {}, refusal)
    return redirect(link(f"/challenges/{asked.challenge}") if asked.enabled else "/environments")


async def _environments(request: ApiRequest, form: dict[str, str], error: Refusal | None = None) -> Html:
    cursor = request.query_params.get("cursor")
    page = await environments.list_(request.platform, limit=ENVIRONMENTS_SHOWN, cursor=cursor)
    caller = request.caller
    own = await challenges.list_(
        request.platform, owner=None if caller.operator else caller.user, limit=MAX_LIMIT
    )
    return render(
        request,
        "environments",
        slugs=[each.slug for each in own.items],
        error=error,
        form=form,
        page=page,
        sandbox_enabled=request.platform.settings.sandbox.enabled,
    )


HANDLERS = [environments_page, define_environment, publish_version, bind_version]
