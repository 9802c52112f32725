"""The trials of a workspace run, while they run and afterwards."""

from litestar import Router, get
from litestar.params import FromPath, FromQuery

from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit, Wait
from runstone.api.services import transcripts, trials
from runstone.api.views.common import Page
from runstone.api.views.trials import TranscriptTurn, Trial, TrialGrading


@get("/trials")
async def list_unfinished_trials(
    request: ApiRequest, id: FromPath[str], limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[Trial]:
    """The trials that have begun and are not graded yet. Graded ones are among the steps."""
    return await trials.unfinished(request.platform, request.caller, id, limit=limit, cursor=cursor)


@get("/steps/{step:int}/trial")
async def show_trial(
    request: ApiRequest,
    id: FromPath[str],
    step: FromPath[int],
    after: FromQuery[int] = 0,
    wait: Wait = 0,
) -> Trial:
    """How a step's trial stands.

    `wait` holds the answer that many seconds, or until `events` passes `after`.
    """
    return await trials.show(request.platform, request.caller, id, step, after=after, wait=wait)


@get("/steps/{step:int}/turns")
async def list_turns(
    request: ApiRequest,
    id: FromPath[str],
    step: FromPath[int],
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[TranscriptTurn]:
    """The transcript of a step's trial, so far. A cursor of N gives the turns after the Nth."""
    return await transcripts.turns(request.platform, request.caller, id, step, limit=limit, cursor=cursor)


@get("/steps/{step:int}/grading")
async def show_grading(request: ApiRequest, id: FromPath[str], step: FromPath[int]) -> TrialGrading:
    """The files that a step's agent changed, its reward, and the tests' output."""
    return await trials.grading(request.platform, request.caller, id, step)


HANDLERS = [
    Router(
        "/api/episodes/{id:str}",
        route_handlers=[list_unfinished_trials, show_trial, list_turns, show_grading],
        tags=["Episodes"],
        opt={"scope": "read:episodes", "or_scope": "run:episodes"},
    )
]
