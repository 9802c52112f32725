"""Timing GET routes and pages. The application names them, so a new one is either timed or reported."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from typing import cast

from litestar.routes import HTTPRoute

from ops.bench.wide.costs import SAME, TENFOLD
from ops.bench.wide.tour import Tour
from runstone.api.app import create_app
from runstone.api.platform import Platform

NOT_READ = {
    # Commands time these.
    *("/api/audit/export", "/api/episodes/{id}/export", "/api/challenges/{id}/leaderboard/site"),
    # These need an environment, which no key can publish, and an invitation.
    *("/api/v1/environments/{name}", "/welcome"),
    # One only redirects, and the other is Litestar's for paths that do not exist.
    *("/challenges", "/schema/openapi.json/{path}"),
}
OF_TRIALS = ("/trials", "/trial", "/turns", "/grading")


@cache
def all_routes() -> list[str]:
    routes = create_app(cast("Platform", None)).routes
    paths = {each.path_format for each in routes if isinstance(each, HTTPRoute) and "GET" in each.methods}
    return sorted(paths - NOT_READ)


def read(tour: Tour, path: str, name: str, grows: int = SAME) -> None:
    """Once only, since a second read may come from a cache."""
    with tour.going_on():
        tour.step(f"GET {name}", grows, partial(tour.server.call, path))


def read_all(
    tour: Tour,
    of: str,
    values: Mapping[str, object],
    *,
    growing: Collection[str] = (),
    but: Collection[str] = (),
) -> None:
    """Reads each route that `values` fill, such as {"episodes/{id}": ...}; with none, those that need none.

    `growing` and `but` are routes' endings: of those that cover all of their subject, and those to leave out.
    """
    for route, path in _filled(values):
        if not route.endswith(tuple(but)):
            tour.routes_read.add(route)
            read(tour, path, f"`{route}`, {of}", TENFOLD if route.endswith(tuple(growing)) else SAME)


def _filled(values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for route in all_routes():
        path = route
        for pattern, value in values.items():
            path = path.replace(pattern, re.sub(r"\{.*", str(value), pattern))
        if "{" not in path and (path != route) == bool(values):
            yield route, path
