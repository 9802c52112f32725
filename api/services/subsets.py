"""The cases that a request for a subset comes to."""

import asyncio

from runstone.api.platform import Platform
from runstone.api.services.reading import is_keeper, read_episode
from runstone.api.services.verdicts import seen_verdicts
from runstone.api.views.episodes import NewEpisode
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain import events
from runstone.engine.domain.subset import Places, Wanted, choose_places
from runstone.engine.errors import InvalidInput, WrongState


async def places_asked(
    platform: Platform,
    caller: Caller,
    asked: NewEpisode,
    challenge: events.ChallengeRef,
    suite: Suite,
    runner: events.RunnerKind,
) -> Places | None:
    """None where the request is for every case."""
    if (asked.limit, asked.cases, asked.tags, asked.failed_in) == (None, None, None, None):
        return None
    wanted = Wanted(
        None if asked.cases is None else set(asked.cases),
        {
            name: {given} if isinstance(given, str) else set(given)
            for name, given in (asked.tags or {}).items()
        },
        None if asked.failed_in is None else await _failed(platform, caller, asked.failed_in, challenge),
        asked.limit,
    )
    public_only = runner != "platform" or not is_keeper(caller, challenge.owner)
    return await asyncio.to_thread(choose_places, suite.challenge, wanted, public_only=public_only)


async def _failed(
    platform: Platform, caller: Caller, episode_id: str, challenge: events.ChallengeRef
) -> set[str]:
    access = await read_episode(platform, caller, episode_id)
    if (earlier := access.summary.spec.challenge).id != challenge.id:
        raise InvalidInput(f"{episode_id} is an episode of {earlier.slug}, not of {challenge.slug}.")
    if access.summary.is_open:
        raise WrongState(f"Let {episode_id} end before running its failures again.")
    return {each.case_id async for each in seen_verdicts(platform, access) if each.kind != "passed"}
