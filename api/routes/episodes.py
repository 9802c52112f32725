"""Starting, reading and stopping episodes."""

from functools import partial

from litestar import Router, get, post
from litestar.handlers import BaseRouteHandler
from litestar.params import FromPath, FromQuery, JSONBody

from runstone.api.access import Connection
from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit, Wait
from runstone.api.services import control, episodes, starting
from runstone.api.views.common import Page, Status
from runstone.api.views.episodes import (
    Cancellation,
    Disqualification,
    Episode,
    NewEpisode,
    Rejudging,
    Resumption,
)
from runstone.engine.domain.episode.lifecycle import EpisodeStatus
from runstone.engine.domain.episode.provenance import ProvenanceLevel


async def owner_only(connection: Connection, _: BaseRouteHandler) -> None:
    """A guard, so that a stranger is refused before their body is read."""
    request = ApiRequest(connection.scope)
    await control.own_journal(request.platform, request.caller, request.path_params["id"])


@post("/", scope="run:episodes")
async def start_episode(request: ApiRequest, data: JSONBody[NewEpisode]) -> Episode:
    """Runs a model on every case of a challenge's latest version."""
    return await once(request, Episode, partial(starting.start, request.platform, request.caller, data))


@get("/", scope="read:episodes")
async def list_episodes(
    request: ApiRequest,
    challenge: FromQuery[str | None] = None,
    model: FromQuery[str | None] = None,
    owner: FromQuery[str | None] = None,
    status: FromQuery[EpisodeStatus | None] = None,
    provenance_level: FromQuery[ProvenanceLevel | None] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Episode]:
    """Run history, newest first."""
    return await episodes.list_(
        request.platform,
        request.caller,
        challenge=challenge,
        model=model,
        owner=owner,
        status=status,
        provenance_level=provenance_level,
        limit=limit,
        cursor=cursor,
    )


@get("/{id:str}", scope="read:episodes", or_scope="run:episodes")
async def show_episode(request: ApiRequest, id: FromPath[str], wait: Wait = 0) -> Episode:
    """One episode. With `wait`, the reply comes as soon as it ends."""
    return await episodes.show(request.platform, request.caller, id, wait=wait)


@post("/{id:str}/cancel", scope="run:episodes", guards=[owner_only], status_code=200)
async def cancel_episode(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Cancellation | None] = None
) -> Status:
    """Stops an episode for good. `force` also destroys an execution in flight."""
    return await control.cancel(request.platform, request.caller, id, force=bool(data and data.force))


@post("/{id:str}/resume", scope="run:episodes", guards=[owner_only], status_code=200)
async def resume_episode(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Resumption | None] = None
) -> Episode:
    """Reopens a failed episode for its unscored steps."""
    return await control.resume(request.platform, request.caller, id, data.max_cost_usd if data else None)


@post("/{id:str}/rejudge", scope="run:episodes")
async def rejudge_episode(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Rejudging | None] = None
) -> Episode:
    """Judges the recorded answers again, as a new episode that is on no board."""
    rejudge = partial(starting.rejudge, request.platform, request.caller, id, data or Rejudging())
    return await once(request, Episode, rejudge)


@post("/{id:str}/disqualify", scope="admin", status_code=200)
async def disqualify_episode(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Disqualification]
) -> Episode:
    """Takes an episode's score off its board. The episode and the reason stay visible."""
    return await control.disqualify(request.platform, request.caller, id, data.reason)


_ROUTES = [
    start_episode,
    list_episodes,
    show_episode,
    cancel_episode,
    resume_episode,
    rejudge_episode,
    disqualify_episode,
]
HANDLERS = [Router("/api/episodes", route_handlers=_ROUTES, tags=["Episodes"])]
