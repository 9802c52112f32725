"""Every failure, as a status and `{"error": {"code", "message"}}`."""

from http import HTTPStatus
from typing import Any, NamedTuple

import asyncpg
import structlog
from litestar import Request, Response
from litestar.exceptions import HTTPException, NotFoundException, ValidationException
from litestar.types import Scope

from runstone.api.plain_words import in_plain_words
from runstone.api.request import ApiRequest
from runstone.api.views.common import ErrorReply, Problem
from runstone.api.views.statuses import status_of
from runstone.engine.errors import InvalidInput, LimitReached, NotFound, Refusal, UnknownName
from runstone.engine.log.database import OUTAGES, as_refusal

logger = structlog.get_logger()


class Failure(NamedTuple):
    status: int
    problem: Problem
    headers: dict[str, str]


def failure_of(error: Exception) -> Failure:
    if isinstance(error, asyncpg.CharacterNotInRepertoireError):
        error = InvalidInput("A name or id cannot hold a NUL character.")
    elif isinstance(error, OUTAGES):
        # Callers with no key get here too, so the reply does not say where the database is.
        logger.warning("database unavailable", reason=str(error))
        error = as_refusal(
            error if isinstance(error, asyncpg.DiskFullError) else OSError("the server's log says why.")
        )
    elif isinstance(error, ValidationException):
        causes = [
            f"{each.get('key')} {in_plain_words(str(each.get('message')))}."
            for each in error.extra or ()
            if isinstance(each, dict)
        ]
        no_body = causes == ["data is not valid: 'data'."]
        error = InvalidInput("This needs a JSON body." if no_body else " ".join(causes)[:500] or error.detail)

    if isinstance(error, Refusal):
        status, headers = status_of(error), {}
        if isinstance(error, LimitReached):
            headers["Retry-After"] = str(error.retry_after)
        elif status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        return Failure(status, Problem(error.code, error.message.encode(errors="replace").decode()), headers)
    if isinstance(error, HTTPException) and error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
        code = "TOO_LARGE" if error.status_code == 413 else HTTPStatus(error.status_code).name
        return Failure(error.status_code, Problem(code, error.detail), dict(error.headers or {}))
    logger.error("request failed", exc_info=error)
    message = "The server failed. Its log has the cause, under this reply's x-request-id."
    return Failure(HTTPStatus.INTERNAL_SERVER_ERROR, Problem("INTERNAL_ERROR", message), {})


async def suggest_a_name(error: Exception, scope: Scope) -> None:
    """Litestar awaits this before it makes a reply or a page of the error."""
    if isinstance(error, UnknownName) and (caller := scope.get("user")):
        from runstone.api.services.suggestions import add_suggestion

        await add_suggestion(ApiRequest(scope).platform, caller, error)


def error_response(request: Request[Any, Any, Any], error: Exception) -> Response[ErrorReply]:
    if isinstance(error, NotFoundException):
        error = NotFound(f"There is no route {request.scope['path'][:200]!r}. /schema lists the routes.")
    elif isinstance(error, OUTAGES) and (caller := request.scope.get("user")) and caller.operator:
        # A command's own server has no log in which to look up the cause.
        error = as_refusal(error)
    status, problem, headers = failure_of(error)
    return Response(ErrorReply(problem), status_code=status, headers=headers, media_type="application/json")
