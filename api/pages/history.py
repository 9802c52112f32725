"""Run history, and two runs side by side."""

from typing import Any, get_args

from litestar import get
from litestar.params import FromQuery

from runstone.api.pages.formats import link
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import diff, episodes, suggestions
from runstone.api.views.common import Page
from runstone.api.views.episodes import Episode
from runstone.engine.domain.episode.lifecycle import EpisodeStatus
from runstone.engine.domain.ranking.comparison import MUST_MATCH
from runstone.engine.errors import InvalidInput

RUNS_SHOWN = 50

_FILTERS = ("challenge", "model", "owner", "status", "provenance_level")


@get("/episodes", scope="read:episodes")
async def history_page(request: ApiRequest, cursor: Cursor = None) -> Html:
    filters = {name: request.query_params.get(name, "").strip() for name in _FILTERS}

    async def listed() -> Page[Episode]:
        return await episodes.list_(
            request.platform, request.caller, limit=RUNS_SHOWN, cursor=cursor, **filters
        )

    page, names, meant = await listed(), await suggestions.filter_names(request.platform), {}
    if not page.items:
        meant = {name: suggestions.meant_by(filters[name], names[name]) for name in names if filters[name]}
        filters |= {name: found[0] for name, found in meant.items() if len(found) == 1}
        page = await listed()
    return render(
        request,
        "history",
        page=page,
        **await with_ticked(request, page.items),
        filters=filters,
        names=names,
        meant=meant,
        statuses=get_args(EpisodeStatus),
    )


@get("/compare", scope="read:episodes")
async def compare_page(
    request: ApiRequest,
    baseline: FromQuery[str] = "",
    candidate: FromQuery[str] = "",
    vary: FromQuery[list[str] | None] = None,
    run: FromQuery[list[str] | None] = None,
) -> Html:
    """`run` holds the rows that were ticked in a list. The older is the baseline."""
    if run and len(run) == 2:
        older, newer = sorted(await _ticked(request), key=lambda episode: episode.created_at)
        return redirect(link("/compare", baseline=older.id, candidate=newer.id))
    if not (baseline and candidate):
        raise InvalidInput("Tick exactly two runs in the run history to compare them.")
    found = await diff.diff(request.platform, request.caller, baseline, candidate, vary=vary)
    return render(request, "compare", diff=found, must_match=MUST_MATCH)


async def with_ticked(request: ApiRequest, listed: list[Episode]) -> dict[str, Any]:
    """A list's rows, led by those that were ticked on another page of it."""
    ticked, here = await _ticked(request), {episode.id for episode in listed}
    rows = [*(episode for episode in ticked if episode.id not in here), *listed]
    return {"rows": rows, "ticked": [episode.id for episode in ticked]}


async def _ticked(request: ApiRequest) -> list[Episode]:
    ids = request.query_params.getall("run", [])[:2]
    return [await episodes.show(request.platform, request.caller, each) for each in ids]


HANDLERS = [history_page, compare_page]
