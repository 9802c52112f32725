"""Comparing two episodes."""

from typing import Annotated

from litestar import get
from litestar.params import FromPath, QueryParameter

from runstone.api.request import ApiRequest
from runstone.api.services.diff import diff
from runstone.api.views.diff import DEFAULT_CHANGES, EpisodeDiff
from runstone.engine.domain.ranking.comparison import MUST_MATCH

Vary = Annotated[
    list[str] | None, QueryParameter(description=f"What is being compared: {', '.join(MUST_MATCH)}.")
]
ChangesLimit = Annotated[
    int, QueryParameter(ge=0, description="The most regressions, and improvements, to list.")
]


@get(
    "/api/episodes/{id:str}/diff/{candidate:str}",
    scope="read:episodes",
    or_scope="run:episodes",
    tags=["Episodes"],
)
async def diff_episodes(
    request: ApiRequest,
    id: FromPath[str],
    candidate: FromPath[str],
    vary: Vary = None,
    limit: ChangesLimit = DEFAULT_CHANGES,
) -> EpisodeDiff:
    """A candidate against this episode: comparable or why not, the cases that changed, and by how much."""
    return await diff(request.platform, request.caller, id, candidate, vary=vary, limit=limit)


HANDLERS = [diff_episodes]
