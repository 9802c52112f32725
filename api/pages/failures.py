"""A failure, as a page."""

from typing import Any

from litestar import Request, Response

from runstone.api.failures import error_response
from runstone.api.pages.formats import link
from runstone.api.pages.rendering import Html, redirect, render
from runstone.engine.errors import NotFound, Unauthenticated


def error_page(request: Request[Any, Any, Any], error: Exception) -> Html:
    if not isinstance(error, Unauthenticated):
        return render(request, "error", error=error)
    query = request.scope["query_string"].decode(errors="replace")
    wanted = link(request.scope["path"]) + (f"?{query}" if query else "")
    return redirect(link("/sign-in", next=wanted if request.method == "GET" and wanted != "/" else None))


def not_found(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    if not request.scope["path"].startswith("/api/"):
        return render(request, "error", error=NotFound("There is no page at this address."))
    return error_response(request, error)
