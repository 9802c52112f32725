"""Publishing and reading challenges."""

from typing import Annotated

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import challenges, recipes
from runstone.api.views.challenges import ChallengeDetail, ChallengeEntry, Recipe, RunOptions
from runstone.api.views.common import Page
from runstone.engine.authoring.json_challenge import decode_challenge
from runstone.engine.authoring.limits import MAX_CHALLENGE_BYTES
from runstone.engine.domain.challenge import Case, Challenge

Version = FromQuery[int | None]
Checked = Annotated[bool, QueryParameter(description="The sender has tried it on its own answers.")]


@post("/", scope="write:challenges", request_max_body_size=MAX_CHALLENGE_BYTES, decoder=decode_challenge)
async def publish_challenge(
    request: ApiRequest, data: JSONBody[Challenge], checked: Checked = False
) -> ChallengeDetail:
    """Publishes a new version. The same content again gives the same version."""
    return await once(
        request,
        ChallengeDetail,
        lambda _: challenges.publish(request.platform, request.caller, data, checked=checked),
    )


@get("/")
async def list_challenges(
    request: ApiRequest,
    search: FromQuery[str | None] = None,
    owner: FromQuery[str | None] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[ChallengeEntry]:
    """The latest version of each challenge, by slug."""
    return await challenges.list_(request.platform, search=search, owner=owner, limit=limit, cursor=cursor)


@get("/{id:str}")
async def show_challenge(request: ApiRequest, id: FromPath[str], version: Version = None) -> ChallengeDetail:
    """One challenge, by id or slug."""
    return await challenges.show(request.platform, id, version)


@get("/{id:str}/markdown", media_type="text/markdown")
async def show_markdown(request: ApiRequest, id: FromPath[str], version: Version = None) -> str:
    """The statement, the rules and a few public cases."""
    return await recipes.markdown(request.platform, request.caller, id, version)


@get("/{id:str}/gold-items")
async def list_gold_items(
    request: ApiRequest,
    id: FromPath[str],
    version: Version = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Case]:
    """The public cases."""
    return await challenges.cases(
        request.platform, request.caller, id, version=version, limit=limit, cursor=cursor
    )


@get("/{id:str}/cases")
async def list_cases(
    request: ApiRequest,
    id: FromPath[str],
    version: Version = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Case]:
    """Every case, for the challenge's owner and operators."""
    return await challenges.cases(
        request.platform, request.caller, id, version=version, private_too=True, limit=limit, cursor=cursor
    )


@get("/{id:str}/recipe")
async def show_recipe(request: ApiRequest, id: FromPath[str]) -> Recipe:
    """The ways to run it, and which of them are open now."""
    return await recipes.recipe(request.platform, id, request.site_url)


@get("/{id:str}/run-options")
async def show_run_options(request: ApiRequest, id: FromPath[str]) -> RunOptions:
    """The providers on offer, and whether its runtime is available."""
    return await recipes.run_options(request.platform, id)


_ROUTES = [
    publish_challenge,
    list_challenges,
    show_challenge,
    show_markdown,
    list_gold_items,
    list_cases,
    show_recipe,
    show_run_options,
]
HANDLERS = [
    Router("/api/challenges", route_handlers=_ROUTES, tags=["Challenges"], opt={"scope": "read:challenges"})
]
