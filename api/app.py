"""The Litestar application, whole or in parts."""

import contextlib
import pkgutil
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module
from typing import Any

from litestar import Litestar
from litestar.datastructures import State
from litestar.exceptions import MethodNotAllowedException, NotFoundException
from litestar.plugins import PluginProtocol
from litestar.types import Receive, Scope, Send

from runstone.api import routes
from runstone.api.access import guard
from runstone.api.failures import error_response, suggest_a_name
from runstone.api.platform import Platform
from runstone.api.request import ApiRequest, releasing_turns

MAX_BODY_BYTES = 32_000_000

# Where to look for the route of a path that begins /api/WORD, likeliest first.
_MODULES_BY_WORD = {
    "audit": ("audit",),
    "challenges": ("challenges", "leaderboards", "submissions", "regrading", "site"),
    "episodes": ("episodes", "steps", "diff", "trials", "exports", "audit"),
    "harnesses": ("harnesses",),
    "invitations": ("accounts",),
    "keys": ("accounts",),
    "projections": ("projections",),
    "session": ("accounts",),
    "skills": ("skills",),
    "status": ("status",),
    "suites": ("suite_runs",),
    "user": ("accounts", "submissions"),
    "users": ("accounts",),
    "v1": ("runs", "environments"),
}


class _App(Litestar):
    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        """Litestar would import Pydantic and attrs to support them, and every shape here is msgspec's."""
        return plugins


def create_app(platform: Platform) -> Litestar:
    from runstone.api.openapi import openapi_config
    from runstone.api.pages.failures import not_found

    modules = [found.name for found in pkgutil.iter_modules(routes.__path__)]
    return _app_of(platform, modules, not_found, openapi_config=openapi_config())


class AppInParts:
    """Builds a module's routes when one is first called. A command calls few, and all take 0.15 s."""

    def __init__(self, platform: Platform) -> None:
        self._whole = cache(partial(create_app, platform))
        self._part = cache(lambda module: _app_of(platform, [module], error_response, openapi_config=None))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.part_for(scope.get("method"), scope["path"])(scope, receive, send)

    def part_for(self, method: Any, path: str) -> Litestar:
        word = path.removeprefix("/api/").partition("/")[0]
        for module in _MODULES_BY_WORD.get(word, ()):
            with contextlib.suppress(NotFoundException, MethodNotAllowedException):
                self._part(module).asgi_router.handle_routing(path, method)
                return self._part(module)
        return self._whole()


def _app_of(platform: Platform, modules: Iterable[str], not_found: Any, **options: Any) -> Litestar:
    return _App(
        route_handlers=[
            handler for name in modules for handler in import_module(f"{routes.__name__}.{name}").HANDLERS
        ],
        state=State({"platform": platform}),
        request_class=ApiRequest,
        guards=[guard],
        after_exception=[suggest_a_name],
        middleware=[releasing_turns],
        exception_handlers={Exception: error_response, 404: not_found, 405: error_response},
        request_max_body_size=MAX_BODY_BYTES,
        logging_config=None,
        **options,
    )
