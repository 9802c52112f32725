"""A run: its steps, trace, replay and proof."""

from functools import partial
from typing import Annotated, Literal

from litestar import get, post
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec.structs import replace

from runstone.api.pages.charts import waterfall
from runstone.api.pages.formats import link
from runstone.api.pages.forms import as_request, filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.pages.trials import shown_trial
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import audit, control, episodes, replay, step_choice, steps, traces, trials
from runstone.api.services.reading import is_keeper
from runstone.api.views.episodes import Disqualification, Episode, Resumption
from runstone.api.views.steps import StepFilter
from runstone.engine.errors import Forbidden, NotFound, Unavailable, WrongState

STEPS_SHOWN = 100
CALLS_SHOWN = 100

Only = Literal["passed", "failed", "unscored"]

_FILTERS: dict[Only | None, StepFilter] = {
    None: StepFilter(),
    "passed": StepFilter(passed=True),
    "failed": StepFilter(passed=False),
    "unscored": StepFilter(unscored=True),
}


@get(["/episodes/{id:str}", "/episodes/{id:str}/steps/{step:int}"], scope="read:episodes")
async def steps_page(
    request: ApiRequest,
    id: FromPath[str],
    step: FromPath[int | None] = None,
    only: FromQuery[Only | None] = None,
    search: FromQuery[str] = "",
    cursor: Cursor = None,
    at: Annotated[int | None, QueryParameter(ge=1)] = None,
    after: Annotated[int | None, QueryParameter(ge=0)] = None,
) -> Html:
    """`at` and `after` choose among the turns of a trial."""
    platform, caller, wanted = request.platform, request.caller, replace(_FILTERS[only], search=search)
    # Read first, so that a page which says that the run has ended holds all its steps.
    episode = await episodes.show(platform, caller, id)
    has_trials, unfinished = episode.has_trials, []
    if has_trials and only in (None, "unscored") and not search and not cursor:
        unfinished = (await trials.unfinished(platform, caller, id, limit=STEPS_SHOWN)).items
    listed = partial(steps.list_, platform, caller, id, limit=STEPS_SHOWN, wanted=wanted, content=False)
    page = await listed(cursor=cursor)
    if (
        step is not None
        and all(each.step != step for each in page.items)
        and all(each.step != step for each in unfinished)
    ):
        start = step - step % STEPS_SHOWN
        cursor = str(start - 1) if start else None
        page = await listed(cursor=cursor)
    settled = {each.step for each in page.items}
    unfinished = [each for each in unfinished if each.step not in settled]
    if step is None:
        step = min(settled | {each.step for each in unfinished}, default=None)
    detail, shown, around = None, None, None
    if step is not None:
        shown = await shown_trial(platform, caller, id, step, at=at, after=after) if has_trials else None
        try:
            detail = await steps.show(platform, caller, id, step)
        except NotFound:
            if shown is None:
                raise
    if detail and page.items:
        around = await step_choice.surroundings(
            platform, caller, id, wanted, step=detail.step.step, first=page.items[0].step, size=STEPS_SHOWN
        )
    chosen = {"only": only, "search": search, "cursor": cursor}
    current = {"number": step, "detail": detail, "shown": shown, "around": around}
    return _tab(request, "run_steps", episode, page=page, unfinished=unfinished, chosen=chosen, **current)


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
    asked = as_request(Resumption, await filled_in(request))
    await control.resume(request.platform, request.caller, id, asked.max_cost_usd)
    return redirect(link(f"/episodes/{id}"))


@post("/episodes/{id:str}/disqualify", scope="admin")
async def disqualify_run(request: ApiRequest, id: FromPath[str]) -> Html:
    asked = as_request(Disqualification, await filled_in(request))
    await control.disqualify(request.platform, request.caller, id, asked.reason)
    return redirect(link(f"/episodes/{id}"))


def _tab(request: ApiRequest, template: str, episode: Episode, **values: object) -> Html:
    return render(
        request,
        template,
        error=None,
        episode=episode,
        may_control=is_keeper(request.caller, episode.owner) and not episode.regraded_by,
        sees_everything=is_keeper(request.caller, episode.challenge.owner),
        **values,
    )


HANDLERS = [steps_page, trace_page, replay_page, proof_page, cancel_run, resume_run, disqualify_run]
