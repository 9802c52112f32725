"""Submissions."""

from functools import partial

from litestar import Router, get, post
from litestar.params import JSONBody

from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import submissions
from runstone.api.views.catalog import NewSubmission, Submission
from runstone.api.views.common import Page


@post("/challenges/submissions", scope="submit:solutions")
async def submit(request: ApiRequest, data: JSONBody[NewSubmission]) -> Submission:
    """Records a link to a solution. It is neither fetched nor scored."""
    return await once(
        request, Submission, partial(submissions.submit, request.platform, request.caller, data)
    )


@get("/user/submissions", scope="read:submissions")
async def list_submissions(
    request: ApiRequest, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[Submission]:
    """The caller's submissions, newest first."""
    return await submissions.list_(request.platform, request.caller, limit=limit, cursor=cursor)


HANDLERS = [Router("/api", route_handlers=[submit, list_submissions], tags=["Submissions"])]
