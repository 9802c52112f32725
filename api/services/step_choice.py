"""Which of an episode's steps a filter means, and what stands around one of them."""

import asyncio
from itertools import chain
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.services.reading import read_episode
from runstone.api.views.steps import StepFilter
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import load_tasks
from runstone.engine.domain.case import Case
from runstone.engine.domain.privacy import Access
from runstone.projections.history import queries as history
from runstone.projections.history.queries import StepChoice


class Surroundings(NamedTuple):
    """`earlier_page` is the step after which the page before begins, or -1 where that page is the first."""

    previous: int | None
    next: int | None
    earlier_page: int | None


async def choose_steps(platform: Platform, access: Access, wanted: StepFilter) -> StepChoice:
    cases = None
    if text := (wanted.search or "").strip().casefold():
        suite = await platform.challenges.suite(access.summary.spec.challenge)
        tasks = await load_tasks(platform.log, suite, access.summary.id, access.summary.spec)

        def matching() -> list[int]:
            in_order = chain.from_iterable(tasks)
            return [
                index for index, case in enumerate(in_order) if text in _searched(access, case).casefold()
            ]

        cases = await asyncio.to_thread(matching)
    return StepChoice(not access.sees_private_verdicts, wanted.passed, wanted.unscored, cases)


async def surroundings(
    platform: Platform,
    caller: Caller,
    episode_id: str,
    wanted: StepFilter,
    *,
    step: int,
    first: int,
    size: int,
) -> Surroundings:
    """Of `step`, on a page of `size` steps that starts at `first`."""
    access = await read_episode(platform, caller, episode_id)
    choice = await choose_steps(platform, access, wanted)

    async def beyond(number: int, limit: int, *, backwards: bool) -> list[int]:
        found = await history.settled_steps(
            platform.pool, access.summary, choice, beyond=number, limit=limit, backwards=backwards
        )
        return [each for each, _ in found]

    earlier = await beyond(first, size + 1, backwards=True)
    return Surroundings(
        min(await beyond(step, 1, backwards=True), default=None),
        min(await beyond(step, 1, backwards=False), default=None),
        None if not earlier else earlier[-1] if len(earlier) > size else -1,
    )


def _searched(access: Access, case: Case) -> str:
    if not access.sees_case(case):
        return case.id
    tags = (f"{name}={value}" for name, value in case.tags.items())
    chat = (message.content for message in case.messages)
    return "\n".join(
        filter(None, (case.id, case.prompt, case.input, case.expected, *case.choices, *chat, *tags))
    )
