"""The operator's list of users, and one user's rights and keys."""

from typing import Literal

from litestar import Router, get, post
from litestar.params import FromPath

from runstone.api.idempotency import once
from runstone.api.pages.account import KEYS_SHOWN
from runstone.api.pages.formats import link
from runstone.api.pages.forms import as_request, filled_in, resubmission_key
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import accounts
from runstone.api.views.accounts import NewInvitation
from runstone.api.views.common import Status
from runstone.engine.accounts import users
from runstone.engine.accounts.caller import Grant
from runstone.engine.errors import Refusal

USERS_SHOWN = 50


@get("/")
async def users_page(request: ApiRequest) -> Html:
    return await _users(request)


@post("/")
async def invite(request: ApiRequest) -> Html:
    form, invitation = await filled_in(request), None

    async def create(_: str) -> Status:
        nonlocal invitation
        invitation = await accounts.invite(
            request.platform, as_request(NewInvitation, form), request.site_url
        )
        return Status("invited")

    try:
        # A reload must not replace a link that has just been sent to someone.
        await once(request, Status, create, key=await resubmission_key(request))
    except Refusal as refusal:
        return await _users(request, refusal, form=form)
    return await _users(request, invitation=invitation)


@get("/{name:str}")
async def user_page(request: ApiRequest, name: FromPath[str], cursor: Cursor = None) -> Html:
    user = await users.get(request.platform.pool, name)
    keys = await accounts.list_keys(request.platform, name, limit=KEYS_SHOWN, cursor=cursor)
    return render(request, "user", user=user, keys=keys)


@post("/{name:str}/{action:str}")
async def switch_user(
    request: ApiRequest, name: FromPath[str], action: FromPath[Literal["disable", "enable"]]
) -> Html:
    await (users.disable if action == "disable" else users.enable)(request.platform.pool, name)
    return redirect(link(f"/users/{name}"))


@post("/{name:str}/scopes/{granted:str}/{action:str}")
async def change_scope(
    request: ApiRequest,
    name: FromPath[str],
    granted: FromPath[Grant],
    action: FromPath[Literal["grant", "withdraw"]],
) -> Html:
    await (users.grant if action == "grant" else users.withdraw)(request.platform.pool, name, granted)
    stepped_down = (name, granted, action) == (request.caller.user, "admin", "withdraw")
    return redirect("/account" if stepped_down else link(f"/users/{name}"))


@post("/{name:str}/keys/{id:str}/revoke")
async def revoke_key(request: ApiRequest, name: FromPath[str], id: FromPath[str]) -> Html:
    await accounts.revoke_key(request.platform, request.caller, id)
    return redirect(link(f"/users/{name}"))


async def _users(request: ApiRequest, error: Refusal | None = None, **values: object) -> Html:
    cursor = request.query_params.get("cursor")
    page = await accounts.list_users(request.platform, limit=USERS_SHOWN, cursor=cursor)
    return render(request, "users", error=error, page=page, **values)


_PAGES = [users_page, invite, user_page, switch_user, change_scope, revoke_key]
HANDLERS = [Router("/users", route_handlers=_PAGES, opt={"scope": "admin"})]
