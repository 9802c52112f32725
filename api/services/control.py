"""Stopping, reopening and disqualifying an episode."""

from runstone.api.platform import Platform
from runstone.api.services import episodes, usage
from runstone.api.services.reading import is_keeper
from runstone.api.services.runtimes import require_environment
from runstone.api.views.common import Status
from runstone.api.views.episodes import Episode
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.errors import Forbidden
from runstone.engine.running.journal import Journal
from runstone.engine.worker.dispatch import enqueue


async def own_journal(platform: Platform, caller: Caller, episode_id: str) -> Journal:
    caller.require("run:episodes")
    journal = await platform.journals.of(episode_id)
    if not is_keeper(caller, journal.state.spec.owner):
        raise Forbidden("Only the episode's owner or an operator can do this.")
    return journal


async def cancel(platform: Platform, caller: Caller, episode_id: str, *, force: bool = False) -> Status:
    journal = await own_journal(platform, caller, episode_id)
    await journal.decide(lambda state: decider.cancel(state, caller.user, force))
    return Status("cancelled")


async def resume(platform: Platform, caller: Caller, episode_id: str) -> Episode:
    journal = await own_journal(platform, caller, episode_id)
    resumed, spec = events.Resumed(caller.user), journal.state.spec
    decider.admit(await journal.refresh(), resumed)
    challenge = await platform.challenges.find(spec.challenge.id, spec.challenge.version)
    await require_environment(platform, challenge, spec.environment)
    used = await usage.usage_of(platform, spec.owner)
    usage.require_room(platform.settings.limits, used, new_episode=False)
    await journal.decide(lambda _: resumed)
    # Should this be lost, housekeeping finds an open episode with no job.
    async with platform.pool.acquire() as connection:
        await enqueue(connection, episode_id, spec, ahead=used.open_episodes)
    return await episodes.show(platform, caller, episode_id)


async def disqualify(platform: Platform, caller: Caller, episode_id: str, reason: str) -> Episode:
    caller.require("admin")
    journal = await platform.journals.of(episode_id)
    await journal.decide(lambda _: events.Disqualified(caller.user, reason))
    return await episodes.show(platform, caller, episode_id)
