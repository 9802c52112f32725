"""What happened inside an episode."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from litestar import Response, Router, get
from litestar.params import FromPath, FromQuery, HeaderParameter, QueryParameter
from litestar.response import Stream

from runstone.api.access import authenticate
from runstone.api.paging import DEFAULT_LIMIT, number_in
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import events, steps, traces
from runstone.api.services.reading import read_episode
from runstone.api.views.common import Page
from runstone.api.views.steps import EpisodeEvent, Step, StepDetail, StepFilter, Trace
from runstone.engine.errors import Refusal
from runstone.engine.log.database import OUTAGES

EVENT_STREAM = "text/event-stream"


@get("/steps")
async def list_steps(
    request: ApiRequest,
    id: FromPath[str],
    passed: FromQuery[bool | None] = None,
    unscored: FromQuery[bool | None] = None,
    search: Annotated[str | None, QueryParameter(description="Part of a case's id, tags or text.")] = None,
    content: FromQuery[bool] = True,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Step]:
    """The steps that are scored or failed, in order. `content=false` leaves out their text."""
    return await steps.list_(
        request.platform,
        request.caller,
        id,
        limit=limit,
        cursor=cursor,
        wanted=StepFilter(passed, unscored, search),
        content=content,
    )


@get("/steps/{step:int}")
async def show_step(request: ApiRequest, id: FromPath[str], step: FromPath[int]) -> StepDetail:
    """One step, with its case and its program."""
    return await steps.show(request.platform, request.caller, id, step)


@get("/trace")
async def show_trace(
    request: ApiRequest, id: FromPath[str], limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Trace:
    """Each call of a platform run, with no text."""
    return await traces.trace(request.platform, request.caller, id, limit=limit, cursor=cursor)


@get("/events", also_media_type=EVENT_STREAM)
async def list_events(
    request: ApiRequest,
    id: FromPath[str],
    type: FromQuery[str | None] = None,
    late: FromQuery[bool] = False,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
    last_event_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
) -> Response[Page[EpisodeEvent]]:
    """The episode's events. With `Accept: text/event-stream`, they stream until it ends.

    `late=true` also lists what landed for the board after the episode was stopped.
    """
    if EVENT_STREAM not in request.headers.get("accept", ""):
        return Response(
            await events.list_(
                request.platform, request.caller, id, limit=limit, cursor=cursor, type_=type, late=late
            )
        )
    after = number_in(last_event_id, "Last-Event-ID") or number_in(cursor) or 0
    await read_episode(request.platform, request.caller, id)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    stream: Response[Any] = Stream(
        _server_sent(request, id, after, type), media_type=EVENT_STREAM, headers=headers
    )
    return stream


async def _server_sent(
    request: ApiRequest, episode_id: str, after: int, type_: str | None
) -> AsyncIterator[bytes]:
    yield b"retry: 1000\n\n"
    try:
        async for batch in events.follow(request.platform, request.caller, episode_id, after):
            # Revoking a key also ends the streams that it opened.
            await authenticate(request)
            frames = (
                b"id: %d\nevent: %s\ndata: %s\n\n"
                % (event.version, event.type.encode(), msgspec.json.encode(event))
                for event in batch
                if type_ in (None, event.type)
            )
            yield b"".join(frames) or b": heartbeat\n\n"
    except (Refusal, *OUTAGES):
        # The status has been sent. A client reconnects with Last-Event-ID, and is told then.
        return


HANDLERS = [
    Router(
        "/api/episodes/{id:str}",
        route_handlers=[list_steps, show_step, show_trace, list_events],
        tags=["Episodes"],
        opt={"scope": "read:episodes", "or_scope": "run:episodes"},
    )
]
