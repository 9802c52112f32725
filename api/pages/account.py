"""A user's API keys, password and usage."""

from litestar import Router, get, post
from litestar.params import FromPath

from runstone.api.pages.forms import as_request, filled_in, resubmission_key
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.pages.signing_in import new_password
from runstone.api.request import ApiRequest
from runstone.api.routes.accounts import create_key_once, replace_password
from runstone.api.services import accounts, usage
from runstone.api.views.accounts import NewKey, PasswordChange
from runstone.engine.accounts import passwords
from runstone.engine.errors import InvalidInput, Refusal, Unavailable

KEYS_SHOWN = 50


@get("/")
async def account_page(request: ApiRequest) -> Html:
    return await _account(request)


@post("/")
async def create_key(request: ApiRequest) -> Html:
    form = await filled_in(request)
    scopes = [name.removeprefix("scope:") for name in form if name.startswith("scope:")]
    try:
        if not scopes:
            raise InvalidInput("Choose at least one scope.")
        asked = as_request(NewKey, {**form, "scopes": scopes})
        created = await create_key_once(request, asked, await resubmission_key(request))
    except Refusal as refusal:
        return await _account(request, refusal, form=form)
    return await _account(request, created=created)


@post("/keys/{id:str}/revoke")
async def revoke_key(request: ApiRequest, id: FromPath[str]) -> Html:
    await accounts.revoke_key(request.platform, request.caller, id)
    return redirect("/account")


@post("/password")
async def change_password(request: ApiRequest) -> Html:
    form = await filled_in(request)
    try:
        await replace_password(request, PasswordChange(form.get("current", ""), new_password(form)))
    except Refusal as refusal:
        return await _account(request, refusal)
    return redirect("/account?changed=password")


async def _account(request: ApiRequest, error: Refusal | None = None, **values: object) -> Html:
    platform, caller, cursor = request.platform, request.caller, request.query_params.get("cursor")
    # A leaked key must be revocable whatever has become of the projections.
    used, no_usage_because = None, None
    try:
        used = await usage.usage_of(platform, caller)
    except Unavailable as refusal:
        no_usage_because = refusal.message
    return render(
        request,
        "account",
        error=error,
        keys=await accounts.list_keys(platform, caller.user, limit=KEYS_SHOWN, cursor=cursor),
        scopes=accounts.identity(caller, None).scopes,
        used=used,
        no_usage_because=no_usage_because,
        limits=platform.settings.limits,
        shortest=passwords.SHORTEST,
        **values,
    )


_PAGES = [account_page, create_key, revoke_key, change_password]
HANDLERS = [Router("/account", route_handlers=_PAGES, opt={"scope": None})]
