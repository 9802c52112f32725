"""Signing in and out, and setting a password from a one-time link."""

from litestar import get, post
from litestar.params import FromQuery

from runstone.api.access import SESSION_COOKIE
from runstone.api.pages.formats import PATH_ON_THIS_SITE
from runstone.api.pages.forms import filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.request import ApiRequest
from runstone.api.routes.accounts import BODY_BYTES, open_session, require_own_site, session_cookie
from runstone.engine.accounts import invitations, passwords, sessions
from runstone.engine.errors import InvalidInput, Refusal, Unauthenticated


@get("/sign-in", public=True)
async def sign_in_page(request: ApiRequest, next: FromQuery[str] = "") -> Html:
    return render(request, "sign_in", form={"next": next})


@post("/sign-in", public=True, request_max_body_size=BODY_BYTES)
async def sign_in(request: ApiRequest) -> Html:
    form = await filled_in(request)
    try:
        secret = await open_session(request, form.get("user", "").strip(), form.get("password", ""))
    except Refusal as refusal:
        return render(request, "sign_in", error=refusal, form=form)
    return _signed_in(request, secret, form.get("next", ""))


@post("/sign-out", scope=None, session_only=True)
async def sign_out(request: ApiRequest) -> Html:
    await sessions.sign_out(request.platform.pool, request.cookies[SESSION_COOKIE])
    response = redirect("/sign-in")
    response.set_cookie(session_cookie(request, None))
    return response


@get("/welcome", public=True)
async def welcome_page(request: ApiRequest, token: FromQuery[str] = "") -> Html:
    return await _welcome(request, token)


@post("/welcome", public=True, request_max_body_size=BODY_BYTES)
async def set_password(request: ApiRequest) -> Html:
    require_own_site(request)
    form = await filled_in(request)
    token = form.get("token", "")
    try:
        secret = await sessions.sign_in_by_link(request.platform.pool, token, new_password(form))
    except Refusal as refusal:
        return await _welcome(request, token, refusal)
    return _signed_in(request, secret, "/")


def new_password(form: dict[str, str]) -> str:
    if form.get("password") != form.get("again"):
        raise InvalidInput("The two passwords differ.")
    return form.get("password", "")


async def _welcome(request: ApiRequest, token: str, error: Refusal | None = None) -> Html:
    try:
        user = await invitations.invited_user(request.platform.pool, token)
    except Unauthenticated as spent:
        return render(request, "sign_in", error=spent)
    return render(request, "welcome", error=error, user=user, token=token, shortest=passwords.SHORTEST)


def _signed_in(request: ApiRequest, secret: str, wanted: str) -> Html:
    response = redirect(wanted if PATH_ON_THIS_SITE.fullmatch(wanted) else "/")
    response.set_cookie(session_cookie(request, secret))
    return response


HANDLERS = [sign_in_page, sign_in, sign_out, welcome_page, set_password]
