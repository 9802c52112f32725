"""A run: its steps, trace, replay and proof."""

from typing import Annotated, Literal

from litestar import get, post
from litestar.params import FromPath, FromQuery, QueryParameter

from runstone.api.pages.charts import waterfall
from runstone.api.pages.formats import link
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import audit, control, episodes, replay, steps, traces
from runstone.api.services.reading import is_keeper
from runstone.api.views.episodes import Episode
from runstone.engine.errors import Forbidden, NotFound, Unavailable, WrongState

STEPS_SHOWN = 100
CALLS_SHOWN = 100

Only = FromQuery[Literal["passed", "failed"] | None]


@get(["/episodes/{id:str}", "/episodes/{id:str}/steps/{step:int}"], scope="read:episodes")
async def steps_page(
    request: ApiRequest,
    id: FromPath[str],
    step: FromPath[int | None] = None,
    only: Only = None,
    cursor: Cursor = None,
) -> Html:
    platform, caller = request.platform, request.caller
    # Read first, so that a page which says that the run has ended holds all its steps.
    episode = await episodes.show(platform, caller, id)
    passed = None if only is None else only == "passed"
    page = await steps.list_(
        platform, caller, id, limit=STEPS_SHOWN, cursor=cursor, passed=passed, content=False
    )
    if step is None and page.items:
        step = page.items[0].step
    return _tab(
        request,
        "run_steps",
        episode,
        page=page,
        only=only,
        cursor=cursor,
        detail=None if step is None else await steps.show(platform, caller, id, step),
    )


@get("/episodes/{id:str}/trace", scope="read:episodes")
async def trace_page(request: ApiRequest, id: FromPath[str], cursor: Cursor = None) -> Html:
    episode = await episodes.show(request.platform, request.caller, id)
    try:
        trace = await traces.trace(request.platform, request.caller, id, limit=CALLS_SHOWN, cursor=cursor)
    except NotFound as refusal:
        return _tab(request, "run_trace", episode, trace=None, why_not=refusal.message)
    return _tab(request, "run_trace", episode, trace=trace, chart=waterfall(trace.items))


@get("/episodes/{id:str}/replay", scope="read:episodes")
async def replay_page(
    request: ApiRequest, id: FromPath[str], at: Annotated[int, QueryParameter(ge=1)] = 1
) -> Html:
    episode = await episodes.show(request.platform, request.caller, id)
    moment = await replay.at(request.platform, request.caller, id, at)
    return _tab(request, "run_replay", episode, moment=moment)


@get("/episodes/{id:str}/proof", scope="read:episodes")
async def proof_page(request: ApiRequest, id: FromPath[str]) -> Html:
    episode = await episodes.show(request.platform, request.caller, id)
    signing_key, receipt, why_not = None, None, None
    try:
        signing_key = (await audit.key(request.platform)).key
        receipt = await audit.receipt(request.platform, request.caller, id)
    except (WrongState, Forbidden, Unavailable) as refusal:
        why_not = refusal.message
    return _tab(request, "run_proof", episode, signing_key=signing_key, receipt=receipt, why_not=why_not)


@post("/episodes/{id:str}/cancel", scope="run:episodes")
async def cancel_run(request: ApiRequest, id: FromPath[str]) -> Html:
    await control.cancel(request.platform, request.caller, id)
    return redirect(link(f"/episodes/{id}"))


@post("/episodes/{id:str}/resume", scope="run:episodes")
async def resume_run(request: ApiRequest, id: FromPath[str]) -> Html:
    await control.resume(request.platform, request.caller, id)
    return redirect(link(f"/episodes/{id}"))


def _tab(request: ApiRequest, template: str, episode: Episode, **values: object) -> Html:
    return render(
        request,
        template,
        error=None,
        episode=episode,
        may_control=is_keeper(request.caller, episode.owner),
        sees_everything=is_keeper(request.caller, episode.challenge.owner),
        **values,
    )


HANDLERS = [steps_page, trace_page, replay_page, proof_page, cancel_run, resume_run]
