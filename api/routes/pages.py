"""The web pages, which are no part of the API's schema."""

from litestar import Router
from litestar.datastructures import CacheControlHeader
from litestar.static_files import create_static_files_router

from runstone.api.pages import (
    account,
    challenges,
    environments,
    history,
    leaderboards,
    operations,
    reference,
    regrading,
    run,
    signing_in,
    suite_runs,
    users,
)
from runstone.api.pages.failures import error_page
from runstone.api.pages.rendering import STATIC

_TOPICS = (
    *(signing_in, account, users, operations, reference),
    *(challenges, history, run, suite_runs, leaderboards, regrading, environments),
)
_YEAR_SECONDS = 365 * 86_400

HANDLERS = [
    Router(
        "/",
        route_handlers=[handler for topic in _TOPICS for handler in topic.HANDLERS],
        exception_handlers={Exception: error_page},
        include_in_schema=False,
    ),
    # Pages name these files with their digest, so a new release is fetched anew.
    create_static_files_router(
        "/static", [STATIC], opt={"public": True}, cache_control=CacheControlHeader(max_age=_YEAR_SECONDS)
    ),
]
