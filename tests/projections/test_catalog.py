from runstone.projections.catalog import queries
from tests.support import histories


async def test_challenges_are_listed_by_slug_at_their_latest_version(log, projector):
    await histories.append(log, histories.catalog_history())
    await projector.caught_up("catalog")

    async def listed(**options):
        found = await queries.challenges(log.pool, **{"limit": 9} | options)
        return [(each.event.slug, each.event.version) for each in found]

    assert await listed() == [("essays", 1), ("sorting", 1), ("sums", 2)]
    assert await listed(after="essays", limit=1) == [("sorting", 1)]
    assert await listed(owner="other") == [("essays", 1)]
    assert await listed(search=" Challenge  SORT") == [("sorting", 1)]
    assert await listed(search="%") == await listed(search="\0") == []
    (essays,) = await queries.challenges(log.pool, limit=1)
    (recorded,) = await log.history(essays.id)
    assert (essays.time_us, essays.event) == (recorded.time_us, recorded.event)


async def test_skills_environments_and_submissions_are_listed_and_paged(log, projector):
    await histories.append(log, histories.catalog_history())
    await projector.caught_up("catalog")
    (skill,) = await queries.skills(log.pool, owner="runner", limit=9)
    assert (skill.id, skill.event.version) == (histories.SKILL.id, 2)
    assert await queries.skills(log.pool, after="runner/careful", limit=9) == []
    assert [each.event.name for each in await queries.environments(log.pool, limit=9)] == ["strict"]
    newest, oldest = await queries.submissions(log.pool, limit=9)
    assert (newest.event.owner, oldest.event.owner) == ("other", "runner")
    assert await queries.submissions(log.pool, before=newest.position, limit=9) == [oldest]
    assert await queries.submissions(log.pool, owner="other", limit=9) == [newest]
