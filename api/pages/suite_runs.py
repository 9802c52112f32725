"""Suite runs: the list, and one run's table."""

from itertools import groupby
from operator import attrgetter

from litestar import get, post
from litestar.params import FromPath

from runstone.api.pages.formats import link
from runstone.api.pages.forms import as_request, filled_in
from runstone.api.pages.history import RUNS_SHOWN
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services.reading import is_keeper
from runstone.api.services.suite_runs import steering, table
from runstone.api.views.episodes import Resumption


@get("/suites", scope="read:episodes")
async def suite_runs_page(request: ApiRequest, cursor: Cursor = None) -> Html:
    page = await table.list_(request.platform, request.caller, limit=RUNS_SHOWN, cursor=cursor)
    return render(request, "suite_runs", page=page)


@get("/suites/{id:str}", scope="read:episodes")
async def suite_run_page(request: ApiRequest, id: FromPath[str]) -> Html:
    suite_run = await table.show(request.platform, request.caller, id)
    return render(
        request,
        "suite_run",
        suite_run=suite_run,
        rows=[list(cells) for _, cells in groupby(suite_run.cells, attrgetter("row"))],
        may_control=is_keeper(request.caller, suite_run.owner),
    )


@post("/suites/{id:str}/resume", scope="run:episodes")
async def resume_from_the_table(request: ApiRequest, id: FromPath[str]) -> Html:
    asked = as_request(Resumption, await filled_in(request))
    await steering.resume(request.platform, request.caller, id, asked.max_cost_usd)
    return redirect(link(f"/suites/{id}"))


@post("/suites/{id:str}/cancel", scope="run:episodes")
async def cancel_from_the_table(request: ApiRequest, id: FromPath[str]) -> Html:
    await steering.cancel(request.platform, request.caller, id)
    return redirect(link(f"/suites/{id}"))


HANDLERS = [suite_runs_page, suite_run_page, resume_from_the_table, cancel_from_the_table]
