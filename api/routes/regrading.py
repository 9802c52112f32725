"""Regrading a challenge's boards."""

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import regrading
from runstone.api.views.regrading import NewRegrade, Regrading


@get("/", scope="write:challenges")
async def show_regrade(
    request: ApiRequest, id: FromPath[str], limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Regrading:
    """The runs on earlier boards: which would move, which have, and the verdicts and ranks that changed."""
    return await regrading.show(request.platform, request.caller, id, limit=limit, cursor=cursor)


@post("/", scope="write:challenges", status_code=200)
async def regrade(
    request: ApiRequest, id: FromPath[str], data: JSONBody[NewRegrade | None] = None
) -> Regrading:
    """Brings every run whose prompts are unchanged onto the current board, by judging its recorded answers.

    Sent again, it moves only what has not moved yet.
    """
    return await regrading.start(request.platform, request.caller, id, data or NewRegrade())


@post("/stop", scope="write:challenges", status_code=200)
async def stop_regrade(request: ApiRequest, id: FromPath[str]) -> Regrading:
    """Stops every run that is still moving. The next regrade goes on from there."""
    return await regrading.stop(request.platform, request.caller, id)


HANDLERS = [
    Router(
        "/api/challenges/{id:str}/leaderboard/regrade",
        route_handlers=[show_regrade, regrade, stop_regrade],
        tags=["Leaderboards"],
    )
]
