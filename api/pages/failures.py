"""A failure, as a page."""

import re
from typing import Any

from litestar import Request, Response

from runstone.api.failures import error_response
from runstone.api.pages.formats import PATH_ON_THIS_SITE, link
from runstone.api.pages.rendering import Html, redirect, render
from runstone.engine.errors import NotFound, Unauthenticated


def error_page(request: Request[Any, Any, Any], error: Exception) -> Html:
    if not isinstance(error, Unauthenticated):
        return render(request, "error", error=error, back=_way_back(request))
    query = request.scope["query_string"].decode(errors="replace")
    wanted = link(request.scope["path"]) + (f"?{query}" if query else "")
    return redirect(link("/sign-in", next=wanted if request.method == "GET" and wanted != "/" else None))


def not_found(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    if not request.scope["path"].startswith("/api/"):
        return render(request, "error", error=NotFound("There is no page at this address."), back=None)
    return error_response(request, error)


def _way_back(request: Request[Any, Any, Any]) -> str | None:
    """The page that led here, or else the page of the thing that a button was to change."""
    came_from = re.fullmatch(r"https?://([^/]+)(/.*)", request.headers.get("referer", ""))
    if (
        came_from
        and came_from[1] == request.headers.get("host")
        and PATH_ON_THIS_SITE.fullmatch(came_from[2])
    ):
        return came_from[2]
    subject = re.match(r"/(episodes|users)/[^/]+|/account|/environments", request.scope["path"])
    return link(subject[0]) if subject and request.method == "POST" else None
