"""The run protocol."""

import contextlib
from functools import partial

from litestar import Response, Router, post
from litestar.handlers import BaseRouteHandler
from litestar.params import FromPath, JSONBody
from msgspec import Struct

from runstone.api.access import Connection
from runstone.api.idempotency import once
from runstone.api.request import ApiRequest, Wait
from runstone.api.routes.episodes import owner_only
from runstone.api.services import runs
from runstone.api.views.common import Status
from runstone.api.views.episodes import Episode
from runstone.api.views.runs import Answer, Answered, Claim, NewRun
from runstone.engine.errors import InvalidInput, NotFound


class _Naming(Struct):
    challenge: str


async def local_execution_allowed(connection: Connection, _: BaseRouteHandler) -> None:
    """A guard, so that this refusal comes before any complaint about the rest of the body."""
    request = ApiRequest(connection.scope, connection.receive)
    with contextlib.suppress(InvalidInput, NotFound):
        await runs.open_to_runners(request.platform, (await request.body_as(_Naming)).challenge)


@post("/", guards=[local_execution_allowed])
async def start_run(request: ApiRequest, data: JSONBody[NewRun]) -> Episode:
    """Opens an episode on the public cases, whose answers the caller will send."""
    return await once(request, Episode, partial(runs.start, request.platform, request.caller, data))


@post("/{id:str}/claim", status_code=200, also_empty="No task is left to claim.")
async def claim_task(request: ApiRequest, id: FromPath[str]) -> Response[Claim | None]:
    """Takes one task. If its claim expires, it is handed out again."""
    claim = await runs.claim(request.platform, request.caller, id)
    return Response(claim, status_code=200 if claim else 204)


@post("/{id:str}/answers", status_code=200, guards=[owner_only])
async def send_answer(
    request: ApiRequest, id: FromPath[str], data: JSONBody[Answer], wait: Wait = 10
) -> Answered:
    """Records a task's answer, and waits briefly for its verdicts. Sending it again changes nothing."""
    return await runs.answer(request.platform, request.caller, id, data, wait=wait)


@post("/{id:str}/release", status_code=200)
async def release_claims(request: ApiRequest, id: FromPath[str]) -> Status:
    """Frees every unanswered claim, for a runner that starts again."""
    return await runs.release(request.platform, request.caller, id)


HANDLERS = [
    Router(
        "/api/v1/runs",
        route_handlers=[start_run, claim_task, send_answer, release_claims],
        tags=["Own-machine runs"],
        opt={"scope": "run:episodes", "feature": "run_protocol"},
    )
]
