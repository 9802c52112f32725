"""The operator's page."""

from litestar import get, post

from runstone.api.pages.forms import filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest
from runstone.api.services import audit, projections, status
from runstone.api.views.projections import NewRebuild
from runstone.engine.errors import Refusal


@get("/operations", scope="admin")
async def operations_page(request: ApiRequest) -> Html:
    return await _operations(request)


@post("/operations", scope="admin")
async def rebuild(request: ApiRequest) -> Html:
    form = await filled_in(request)
    wanted = NewRebuild((form["name"],) if "name" in form else (), dry_run="dry_run" in form)
    try:
        await projections.rebuild(request.platform, wanted)
    except Refusal as refusal:
        return await _operations(request, refusal)
    return redirect("/operations")


async def _operations(request: ApiRequest, error: Refusal | None = None) -> Html:
    platform = request.platform
    deployment = await status.deployment(platform)
    checkpoint, unsigned_because = None, None
    try:
        checkpoint = await audit.latest_checkpoint(platform)
    except Refusal as refusal:
        unsigned_because = refusal.message
    return render(
        request,
        "operations",
        error=error,
        deployment=deployment,
        status=await projections.status(platform),
        checkpoint=checkpoint,
        unsigned_because=unsigned_because,
    )


HANDLERS = [operations_page, rebuild]
