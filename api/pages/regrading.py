"""Regrading a challenge's boards."""

from litestar import get, post
from litestar.params import FromPath

from runstone.api.pages.forms import filled_in
from runstone.api.pages.history import RUNS_SHOWN
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import challenges, regrading
from runstone.api.views.regrading import NewRegrade

_SCOPES = ("read:challenges", "write:challenges")


@get("/challenges/{id:str}/regrade", scope=_SCOPES)
async def regrade_page(request: ApiRequest, id: FromPath[str], cursor: Cursor = None) -> Html:
    platform, caller = request.platform, request.caller
    report = await regrading.show(platform, caller, id, limit=RUNS_SHOWN, cursor=cursor)
    return render(request, "regrade", challenge=await challenges.show(platform, id), report=report)


@post("/challenges/{id:str}/regrade", scope=_SCOPES)
async def start_or_stop_regrade(request: ApiRequest, id: FromPath[str]) -> Html:
    form = await filled_in(request)
    if "stop" in form:
        report = await regrading.stop(request.platform, request.caller, id)
    else:
        report = await regrading.start(request.platform, request.caller, id, NewRegrade("confirmed" in form))
    return redirect(f"/challenges/{report.challenge}/regrade")


HANDLERS = [regrade_page, start_or_stop_regrade]
