"""Publishing and reading skills."""

from runstone.api.paging import cut, page_size
from runstone.api.platform import Platform
from runstone.api.views.catalog import Skill
from runstone.api.views.common import Page
from runstone.api.views.episodes import SkillText
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.skills import find_skill, publish_skill, skill_instructions
from runstone.projections.catalog import queries as catalog


async def publish(platform: Platform, caller: Caller, text: SkillText) -> Skill:
    ref = await publish_skill(platform.log, caller.user, text.name, text.instructions)
    return Skill(ref.id, caller.user, ref.name, ref.version, ref.digest)


async def show(platform: Platform, caller: Caller, owner: str, name: str) -> Skill:
    """`name` may end in @VERSION."""
    ref = await find_skill(platform.log, f"{owner}/{name}", caller.user)
    return Skill(
        ref.id, owner, ref.name, ref.version, ref.digest, await skill_instructions(platform.log, ref)
    )


async def list_(
    platform: Platform, *, owner: str | None = None, limit: int, cursor: str | None = None
) -> Page[Skill]:
    await platform.projector.caught_up("catalog")
    found = await catalog.skills(platform.pool, owner=owner or None, after=cursor, limit=page_size(limit) + 1)
    skills = [
        Skill(each.id, each.event.owner, each.event.name, each.event.version, each.event.digest)
        for each in found
    ]
    return Page(*cut(skills, limit, lambda skill: f"{skill.owner}/{skill.name}"))
