"""A user's API keys and usage."""

from litestar import get, post
from litestar.params import FromPath

from runstone.api.pages.forms import as_request, filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest
from runstone.api.services import accounts, usage
from runstone.api.views.accounts import NewKey
from runstone.engine.errors import InvalidInput, Refusal

KEYS_SHOWN = 50


@get("/account")
async def account_page(request: ApiRequest) -> Html:
    return await _account(request)


@post("/account")
async def create_key(request: ApiRequest) -> Html:
    form = await filled_in(request)
    scopes = [name.removeprefix("scope:") for name in form if name.startswith("scope:")]
    try:
        if not scopes:
            raise InvalidInput("Choose at least one scope.")
        asked = as_request(NewKey, {**form, "scopes": scopes})
        _, secret = await accounts.create_key(request.platform, request.caller, asked)
    except Refusal as refusal:
        return await _account(request, refusal, form=form)
    return await _account(request, secret=secret)


@post("/account/keys/{id:str}/revoke")
async def revoke_key(request: ApiRequest, id: FromPath[str]) -> Html:
    await accounts.revoke_key(request.platform, request.caller, id)
    return redirect("/account")


async def _account(request: ApiRequest, error: Refusal | None = None, **values: object) -> Html:
    platform, caller, cursor = request.platform, request.caller, request.query_params.get("cursor")
    return render(
        request,
        "account",
        error=error,
        keys=await accounts.list_keys(platform, caller, caller.user, limit=KEYS_SHOWN, cursor=cursor),
        scopes=accounts.identity(caller, None).scopes,
        used=await usage.usage_of(platform, caller.user),
        limits=platform.settings.limits,
        **values,
    )


HANDLERS = [account_page, create_key, revoke_key]
