"""Projections, for operators."""

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from runstone.api.idempotency import once
from runstone.api.request import ApiRequest
from runstone.api.services import projections
from runstone.api.views.projections import NewRebuild, NewRollback, ProjectionJob, ProjectionStatus


@get("/", scope="admin")
async def show_projections(request: ApiRequest) -> ProjectionStatus:
    """How far each projection has read, and the latest rebuild or rollback."""
    return await projections.status(request.platform)


@post("/rebuild", scope="admin", status_code=202)
async def rebuild_projections(request: ApiRequest, data: JSONBody[NewRebuild]) -> ProjectionJob:
    """Starts a rebuild from the log. The old tables serve until the new ones have caught up."""
    return await once(request, ProjectionJob, lambda _: projections.rebuild(request.platform, data))


@post("/rollback", scope="admin", status_code=202)
async def roll_back_projections(request: ApiRequest, data: JSONBody[NewRollback]) -> ProjectionJob:
    """Starts going back to the tables that the last rebuild replaced. They catch up before they serve."""
    return await once(request, ProjectionJob, lambda _: projections.roll_back(request.platform, data))


@get("/jobs/{id:int}", scope="admin")
async def show_projection_job(request: ApiRequest, id: FromPath[int]) -> ProjectionJob:
    """A rebuild, dry run or rollback: its progress, and then its outcome."""
    return await projections.job(request.platform, id)


HANDLERS = [
    Router(
        "/api/projections",
        route_handlers=[show_projections, rebuild_projections, roll_back_projections, show_projection_job],
        tags=["Operations"],
    )
]
