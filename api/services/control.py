"""Stopping, reopening and disqualifying an episode."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from runstone.api.platform import Platform
from runstone.api.services import episodes, usage
from runstone.api.services.reading import is_keeper, read_episode
from runstone.api.services.runtimes import require_environment
from runstone.api.views.common import Status
from runstone.api.views.episodes import Episode
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import load_evaluator
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider, rules
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.errors import Forbidden, WrongState
from runstone.engine.running.journal import Journal
from runstone.engine.running.trial_reports import report_unwatched_trials
from runstone.engine.worker import holds
from runstone.engine.worker.jobs import enqueue
from runstone.projections.history import queries as history

E = TypeVar("E", bound=events.Event | None)

# Each takes a connection of its own.
REOPENED_AT_ONCE = 8


async def own_journal(platform: Platform, caller: Caller, episode_id: str) -> Journal:
    journal = await platform.journals.of(episode_id)
    if journal.state.spec.regrade:
        message = "A regrade is stopped or taken up again as a whole, by the challenge's owner."
        raise Forbidden(message, code="PART_OF_A_REGRADE")
    if not is_keeper(caller, journal.state.spec.owner):
        raise Forbidden("Only the episode's owner or an operator can do this.")
    return journal


async def cancel(platform: Platform, caller: Caller, episode_id: str, *, force: bool = False) -> Status:
    journal = await own_journal(platform, caller, episode_id)
    if force:
        await report_unwatched_trials(platform.journals, journal)
    await journal.decide(lambda state: decider.cancel(state, caller.user, force))
    return Status("cancelled")


async def require_resumable(
    platform: Platform, caller: Caller, episode_id: str, max_cost_usd: float | None
) -> tuple[Journal, int | None]:
    """Gives its journal, and the new cap in nanodollars."""
    journal = await own_journal(platform, caller, episode_id)
    spec, cap = journal.state.spec, None
    if max_cost_usd is not None:
        suite = await platform.challenges.suite(spec.challenge)
        judge_model = (await load_evaluator(platform.log, suite, episode_id, spec)).judge_model
        cap = usage.cost_cap(platform.settings, max_cost_usd, spec, judge_model)
    sees_cost = (await read_episode(platform, caller, episode_id)).sees_cost
    rules.admit(state := await journal.refresh(), events.Resumed(caller.user))
    cap = decider.resume(state, caller.user, cap, sees_cost=sees_cost).max_cost_nanodollars
    challenge = await platform.challenges.find(spec.challenge.id, spec.challenge.version)
    await require_environment(platform, challenge, spec.environment, judge_type=spec.judge)
    return journal, cap


async def resume(
    platform: Platform, caller: Caller, episode_id: str, max_cost_usd: float | None = None
) -> Episode:
    await resume_together(
        platform, caller, [await require_resumable(platform, caller, episode_id, max_cost_usd)]
    )
    return await episodes.show(platform, caller, episode_id)


async def resume_together(
    platform: Platform, caller: Caller, resumable: Sequence[tuple[Journal, int | None]]
) -> None:
    """Episodes of one owner, as `require_resumable` gave them. Their limits must leave room for all."""
    owner, limits = resumable[0][0].state.spec.owner, platform.settings.limits
    # Until history has read these resumptions, the owner's next start or resumption would not count them.
    async with platform.admissions.of(owner):
        await platform.projector.caught_up("history")
        await usage.require_room(platform.pool, limits, owner, episodes=len(resumable), new_episode=False)
        for start in range(0, len(resumable), REOPENED_AT_ONCE):
            some = resumable[start : start + REOPENED_AT_ONCE]
            await asyncio.gather(*(reopen(platform, journal, caller.user, cap) for journal, cap in some))
        await platform.projector.caught_up("history")


async def reopen(platform: Platform, journal: Journal, by: str, cap: int | None = None) -> None:
    """The hold comes first: open and unheld, the episode would be run by the next server, unasked."""
    async with holds.changing_hands(platform.url, journal.id):
        # Whoever comes second must be refused before it takes a running episode's hold.
        state = await journal.refresh()
        rules.admit(state, decider.resume(state, by, cap))
        # An own-machine run belongs to whichever command goes on to answer it.
        await holds.take(platform.pool, journal.id, None if state.takes_answers else platform.holder)
        await journal.decide(lambda state: decider.resume(state, by, cap))
    if journal.state.needs_worker:
        await _queue(platform, journal)


async def hand_to(platform: Platform, journal: Journal, holder: str | None) -> None:
    """A job that is left in the lane of the episode's last holder does nothing."""
    await holds.take(platform.pool, journal.id, holder)
    if journal.state.needs_worker:
        await _queue(platform, journal)


async def decide_and_queue(
    platform: Platform, journal: Journal, decision: Callable[[EpisodeState], E], content: object = None
) -> E:
    """For a decision that gives a worker something to do. An episode that needed one already has its job."""
    had_job = True

    def decide(state: EpisodeState) -> E:
        nonlocal had_job
        had_job = state.needs_worker
        return decision(state)

    event, _ = await journal.decide(decide, content)
    if event and not had_job:
        await _queue(platform, journal)
    return event


async def _queue(platform: Platform, journal: Journal) -> None:
    """Should this be lost, housekeeping finds an episode that needs a worker and has no job."""
    async with platform.pool.acquire() as connection:
        spec = journal.state.spec
        others = await history.count_open(connection, spec.owner, besides=journal.id)
        await enqueue(connection, journal.id, spec, ahead=others)


async def disqualify(platform: Platform, caller: Caller, episode_id: str, reason: str) -> Episode:
    """A run and its regrades hold the same draws, so they leave their boards together."""
    named, disqualified = await platform.journals.of(episode_id), events.Disqualified(caller.user, reason)
    rules.admit(await named.refresh(), disqualified)
    spec = named.state.spec
    original = spec.rejudges if spec.regrade and spec.rejudges else episode_id
    await platform.projector.caught_up("history")
    family = [
        await platform.journals.of(each)
        for each in (*await history.regrades_of(platform.pool, original), original)
    ]
    for journal in family:
        if (await journal.refresh()).is_open:
            raise WrongState(f"{journal.id} holds the same draws, and is running. Let it end first.")
    for journal in family:
        await journal.decide(lambda state: None if state.disqualified else disqualified)
    return await episodes.show(platform, caller, episode_id)
