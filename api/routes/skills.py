"""Skills."""

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody

from runstone.api.idempotency import once
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import skills
from runstone.api.views.catalog import Skill
from runstone.api.views.common import Page
from runstone.api.views.episodes import SkillText


@post("/", scope="run:episodes")
async def publish_skill(request: ApiRequest, data: JSONBody[SkillText]) -> Skill:
    """Publishes a version of one of the caller's skills. The same text keeps its version."""
    return await once(request, Skill, lambda _: skills.publish(request.platform, request.caller, data))


@get("/", scope="read:episodes")
async def list_skills(
    request: ApiRequest,
    owner: FromQuery[str | None] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Skill]:
    """The latest version of each skill."""
    return await skills.list_(request.platform, owner=owner, limit=limit, cursor=cursor)


@get("/{owner:str}/{name:str}", scope="read:episodes")
async def show_skill(request: ApiRequest, owner: FromPath[str], name: FromPath[str]) -> Skill:
    """A skill with its instructions. End the name in @VERSION for an earlier one."""
    return await skills.show(request.platform, request.caller, owner, name)


HANDLERS = [Router("/api/skills", route_handlers=[publish_skill, list_skills, show_skill], tags=["Skills"])]
