"""Who may call a route or open a page. The order is fixed: key (401), feature switch (503), permission (403).

Scopes are checked here, before a body is read. Services decide only what depends on the thing asked for,
such as who owns it. A handler takes these options:
    public=True          no key is needed
    scope="..."          the scope that is needed, or a tuple of them. None admits any key.
    or_scope="..."       another that gets as far as the service, which then decides
    feature="..."        a switch under [features]
    session_only=True    a key is refused
"""

import hmac
from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from runstone.api.request import ApiRequest
from runstone.engine.accounts import keys, sessions
from runstone.engine.accounts.caller import Caller, Scope
from runstone.engine.errors import Forbidden, Unauthenticated, Unavailable

SESSION_COOKIE = "runstone_session"
CSRF_HEADER = "x-csrf-token"
CSRF_FIELD = "csrf_token"

_HOME_OPERATOR = Caller("operator", frozenset({"admin"}))
_SWITCHED_OFF = {
    "run_protocol": ("RUN_PROTOCOL_DISABLED", "Own-machine runs are switched off."),
    "environment_runs": ("SECURITY_REVIEW_REQUIRED", "Environment runs are off until their security review."),
}

Connection = ASGIConnection[Any, Any, Any, Any]


async def guard(connection: Connection, handler: BaseRouteHandler) -> None:
    options, request = handler.opt, ApiRequest(connection.scope, connection.receive)
    if options.get("public"):
        return
    caller = request.scope["user"] = await authenticate(request)
    request.platform.request_rate.take(caller.user)
    if (feature := options.get("feature")) and not getattr(request.platform.settings.features, feature):
        code, message = _SWITCHED_OFF[feature]
        raise Unavailable(f"{message} An operator can set {feature} = true under [features].", code=code)
    if caller.session and request.method not in ("GET", "HEAD", "OPTIONS"):
        await _require_csrf_token(request)
    if options.get("session_only") and not caller.session:
        raise Forbidden("This needs a signed-in session. A key cannot do it.", code="SESSION_REQUIRED")
    if options.get("or_scope") not in caller.scopes:
        for scope in scopes_of(handler):
            caller.require(scope)


def scopes_of(handler: BaseRouteHandler) -> tuple[Scope, ...]:
    """A handler that forgets to name its scope is left to operators."""
    needed = None if handler.opt.get("public") else handler.opt.get("scope", "admin")
    return needed if isinstance(needed, tuple) else (needed,) if needed else ()


async def authenticate(request: ApiRequest) -> Caller:
    platform = request.platform
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if key := request.headers.get("x-api-key") or (scheme.lower() == "bearer" and bearer.strip()):
        return (
            _HOME_OPERATOR
            if _same(key, platform.operator_secret)
            else await keys.authenticate(platform.pool, key)
        )
    if secret := request.cookies.get(SESSION_COOKIE):
        return await sessions.authenticate(platform.pool, secret)
    raise Unauthenticated("Send an API key in x-api-key, or as Authorization: Bearer.")


async def _require_csrf_token(request: ApiRequest) -> None:
    given = request.headers.get(CSRF_HEADER)
    if given is None and request.content_type[0] == "application/x-www-form-urlencoded":
        given = str((await request.form()).get(CSRF_FIELD, ""))
    if not _same(given or "", sessions.csrf_token(request.cookies[SESSION_COOKIE])):
        raise Forbidden(f"A signed-in request must carry its session's {CSRF_HEADER}.", code="CSRF_FAILED")


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
