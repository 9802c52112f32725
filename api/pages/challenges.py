"""The list of challenges, and a challenge's page with its run card."""

import asyncio

from litestar import get, post
from litestar.params import FromPath, FromQuery

from runstone.api.idempotency import new_token
from runstone.api.pages import markup
from runstone.api.pages.forms import as_request, filled_in
from runstone.api.pages.rendering import Html, redirect, render
from runstone.api.paging import MAX_LIMIT
from runstone.api.request import ApiRequest, Cursor
from runstone.api.services import challenges, episodes, harnesses, recipes, skills, starting
from runstone.api.views.episodes import NewEpisode, tags_from
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.errors import InvalidInput, Refusal

CHALLENGES_SHOWN = 50
CASES_SHOWN = 10
RUNS_READ_FOR_MODELS = 50


@get("/", scope="read:challenges")
async def challenges_page(request: ApiRequest, search: FromQuery[str] = "", cursor: Cursor = None) -> Html:
    page = await challenges.list_(
        request.platform, search=search.strip() or None, limit=CHALLENGES_SHOWN, cursor=cursor
    )
    return render(request, "challenges", page=page)


@get("/challenges", scope="read:challenges")
async def challenges_address() -> Html:
    return redirect("/")


@get("/challenges/{id:str}", scope=("read:challenges", "read:episodes"))
async def challenge_page(
    request: ApiRequest, id: FromPath[str], version: FromQuery[int | None] = None
) -> Html:
    given = {name: text for name in ("model", "failed_in") if (text := request.query_params.get(name))}
    return await _challenge(request, id, version, given)


@post("/challenges/{id:str}", scope=("read:challenges", "read:episodes", "run:episodes"))
async def start_run(request: ApiRequest, id: FromPath[str]) -> Html:
    form = await filled_in(request)
    try:
        episode = await starting.start(request.platform, request.caller, _new_episode(id, form), new_token())
    except Refusal as refusal:
        return await _challenge(request, id, None, form, refusal)
    return redirect(f"/episodes/{episode.id}")


def _new_episode(challenge: str, form: dict[str, str]) -> NewEpisode:
    fields = {**form, "challenge": challenge, "model": form.get("model", "").strip()}
    asked: dict[str, object] = {**fields, "settings": as_request(GenerationSettings, form)}
    asked |= {
        "cases": _lines(form, "cases") or None,
        "tags": tags_from(_lines(form, "tags")),
        "failed_in": form.get("failed_in", "").strip() or None,
    }
    if "instructions" in form or "skill_name" in form:
        if "skill" in form:
            raise InvalidInput("Choose a skill or write a new one, not both.")
        if not ("instructions" in form and "skill_name" in form):
            raise InvalidInput("A new skill needs both a name and instructions.")
        asked["skill"] = {"name": form["skill_name"], "instructions": form["instructions"]}
    return as_request(NewEpisode, asked)


def _lines(form: dict[str, str], name: str) -> list[str]:
    return [line.strip() for line in form.get(name, "").split("\n") if line.strip()]


async def _challenge(
    request: ApiRequest, id: str, version: int | None, form: dict[str, str], error: Refusal | None = None
) -> Html:
    platform, caller, cursor = request.platform, request.caller, request.query_params.get("cursor")
    challenge = await challenges.show(platform, id, version)
    recent = await episodes.list_(
        platform, caller, provenance_level="platform_verified", limit=RUNS_READ_FOR_MODELS
    )
    marks = None
    if challenge.blueprint.has_workspace:
        marks = await challenges.task_marks(
            platform, (await platform.challenges.find(id, challenge.version)).ref
        )
    return render(
        request,
        "challenge",
        error=error,
        form=form,
        challenge=challenge,
        task_marks=marks,
        statement=await asyncio.to_thread(markup.markdown, challenge.instructions),
        cases=await challenges.cases(platform, caller, id, version=version, limit=CASES_SHOWN, cursor=cursor),
        options=await recipes.run_options(platform, id),
        recipe=await recipes.recipe(platform, id, request.site_url),
        harnesses=(await harnesses.list_(platform, owner=caller.user, limit=MAX_LIMIT)).items,
        skills=(await skills.list_(platform, limit=MAX_LIMIT)).items,
        models=sorted({episode.model for episode in recent.items}),
    )


HANDLERS = [challenges_page, challenges_address, challenge_page, start_run]
