"""Keys, sessions and users."""

from litestar import Response, Router, delete, get, post, put
from litestar.datastructures import CacheControlHeader, Cookie
from litestar.params import FromPath, FromQuery, JSONBody
from msgspec.structs import asdict

from runstone.api.access import SESSION_COOKIE
from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import accounts
from runstone.api.views.accounts import (
    Acceptance,
    CreatedKey,
    Credentials,
    Identity,
    Invitation,
    NewInvitation,
    NewKey,
    PasswordChange,
)
from runstone.api.views.common import Page, Status
from runstone.engine.accounts import invitations, keys, sessions, users
from runstone.engine.accounts.caller import Grant
from runstone.engine.accounts.records import Key, User
from runstone.engine.errors import Forbidden

# Two of these routes are open to anyone, and none needs more.
BODY_BYTES = 32_000


def session_cookie(request: ApiRequest, secret: str | None) -> Cookie:
    """None gives the cookie that clears it."""
    return Cookie(
        SESSION_COOKIE,
        value=secret or "",
        max_age=int(sessions.LIFETIME.total_seconds()) if secret else 0,
        httponly=True,
        samesite="lax",
        secure=request.scope["scheme"] == "https",
    )


def require_own_site(request: ApiRequest) -> None:
    """There is no CSRF token yet, so the browser's word stops another site from signing a visitor in."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    else:
        # Over plain HTTP a browser sends no Sec-Fetch-Site, but it still names the origin.
        is_own = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not is_own:
        raise Forbidden("Another site cannot sign you in here.", code="CSRF_FAILED")


async def open_session(request: ApiRequest, user: str, password: str) -> str:
    require_own_site(request)
    return await sessions.sign_in(request.platform.pool, user, password, request.client_address)


async def create_key_once(request: ApiRequest, asked: NewKey, form_key: str | None = None) -> CreatedKey:
    secret = None

    async def create(key_id: str) -> Key:
        nonlocal secret
        key, secret = await accounts.create_key(request.platform, request.caller, asked, key_id)
        return key

    key = await once(request, Key, create, keys.new_id, key=form_key)
    return CreatedKey(**asdict(key), secret=secret or None)


async def replace_password(request: ApiRequest, change: PasswordChange) -> None:
    await sessions.change_password(
        request.platform.pool,
        request.caller.user,
        change.current_password,
        change.new_password,
        request.client_address,
        keep=request.cookies.get(SESSION_COOKIE),
    )


@post("/session", public=True, status_code=200)
async def sign_in(request: ApiRequest, data: JSONBody[Credentials]) -> Response[Identity]:
    """Sets the session's cookie, and returns its CSRF token."""
    secret = await open_session(request, data.user, data.password)
    caller = await sessions.authenticate(request.platform.pool, secret)
    return Response(accounts.identity(caller, secret), cookies=[session_cookie(request, secret)])


@delete("/session", scope=None, session_only=True, status_code=200)
async def sign_out(request: ApiRequest) -> Response[Status]:
    """Ends this session."""
    await sessions.sign_out(request.platform.pool, request.cookies[SESSION_COOKIE])
    return Response(Status("signed_out"), cookies=[session_cookie(request, None)])


@get("/user", scope=None)
async def show_identity(request: ApiRequest) -> Identity:
    """Who is calling, and with which scopes."""
    return accounts.identity(request.caller, request.cookies.get(SESSION_COOKIE))


@post("/user/keys", scope=None)
async def create_key(request: ApiRequest, data: JSONBody[NewKey]) -> CreatedKey:
    """Makes a key with some of the caller's own scopes. Its secret is shown this once."""
    return await create_key_once(request, data)


@post("/user/password", scope=None, status_code=200)
async def change_password(request: ApiRequest, data: JSONBody[PasswordChange]) -> Status:
    """Changes the caller's password, and ends their other sessions. Their keys go on working."""
    await replace_password(request, data)
    return Status("changed")


@get("/user/keys", scope=None)
async def list_own_keys(
    request: ApiRequest, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[Key]:
    """The caller's keys, oldest first."""
    return await accounts.list_keys(request.platform, request.caller.user, limit=limit, cursor=cursor)


@delete("/user/keys/{id:str}", scope=None, status_code=200)
async def revoke_key(request: ApiRequest, id: FromPath[str]) -> Key:
    """Revokes one of your keys at once, or as an operator any. A key cannot revoke a stronger one."""
    return await accounts.revoke_key(request.platform, request.caller, id)


@get("/keys", scope="admin")
async def list_all_keys(
    request: ApiRequest,
    user: FromQuery[str | None] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Key]:
    """Everyone's keys, oldest first."""
    return await accounts.list_keys(request.platform, user or None, limit=limit, cursor=cursor)


@get("/users", scope="admin")
async def list_users(request: ApiRequest, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[User]:
    """Every user, by name."""
    return await accounts.list_users(request.platform, limit=limit, cursor=cursor)


@post("/users/{name:str}/disable", scope="admin", status_code=200)
async def disable_user(request: ApiRequest, name: FromPath[str]) -> User:
    """Ends a user's sessions, and refuses their keys until they are enabled."""
    return await users.disable(request.platform.pool, name)


@post("/users/{name:str}/enable", scope="admin", status_code=200)
async def enable_user(request: ApiRequest, name: FromPath[str]) -> User:
    """Lets a disabled user back in."""
    return await users.enable(request.platform.pool, name)


@put("/users/{name:str}/scopes/{granted:str}", scope="admin")
async def grant_scope(request: ApiRequest, name: FromPath[str], granted: FromPath[Grant]) -> User:
    """Gives a user a scope that signing in does not. `admin` makes them an operator."""
    return await users.grant(request.platform.pool, name, granted)


@delete("/users/{name:str}/scopes/{granted:str}", scope="admin", status_code=200)
async def withdraw_scope(request: ApiRequest, name: FromPath[str], granted: FromPath[Grant]) -> User:
    """Takes a granted scope from a user and from their keys. The last operator keeps `admin`."""
    return await users.withdraw(request.platform.pool, name, granted)


@post("/invitations", scope="admin", status_code=200)
async def invite(request: ApiRequest, data: JSONBody[NewInvitation]) -> Invitation:
    """A one-time token that sets or resets a user's password. It replaces their earlier one."""
    return await accounts.invite(request.platform, data, request.site_url)


@post("/invitations/accept", public=True, status_code=200)
async def accept_invitation(request: ApiRequest, data: JSONBody[Acceptance]) -> User:
    """Sets the invited user's password, and ends their sessions."""
    pool = request.platform.pool
    return await users.get(pool, await invitations.accept(pool, data.token, data.password))


HANDLERS = [
    Router(
        "/api",
        route_handlers=[
            *(sign_in, sign_out, show_identity, create_key, list_own_keys, revoke_key, list_all_keys),
            *(list_users, disable_user, enable_user, grant_scope, withdraw_scope),
            *(invite, accept_invitation, change_password),
        ],
        tags=["Accounts"],
        cache_control=CacheControlHeader(no_store=True),
        request_max_body_size=BODY_BYTES,
    )
]
