"""An episode's scores by tag, and how two episodes differ by tag."""

import asyncio
from collections import OrderedDict
from itertools import chain
from weakref import WeakKeyDictionary

from runstone.api.platform import Platform
from runstone.engine.catalog.assignment import load_tasks
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain.episode.layout import Layout, compress
from runstone.engine.domain.events import ChallengeRef
from runstone.engine.domain.privacy import Access, tag_groups
from runstone.engine.domain.ranking.comparison import Side
from runstone.engine.domain.ranking.tag_comparison import TagDifferences, compare_by_tag, shared_cases
from runstone.engine.domain.ranking.tags import ByTag, episode_by_tag
from runstone.engine.errors import WrongState
from runstone.projections.history.marks import marks_of

EPISODES_IN_MEMORY = 256

# Kept by suite, so that tags which are erased leave memory with it.
_remembered: WeakKeyDictionary[Suite, OrderedDict[tuple[str, int, bool], ByTag]] = WeakKeyDictionary()


async def tagged_suite(platform: Platform, challenge: ChallengeRef) -> Suite | None:
    """None, with no case read, where none has a tag. None too where they were erased."""
    if not (await platform.challenges.find(challenge.id, challenge.version)).published.tagged:
        return None
    try:
        return await platform.challenges.suite(challenge)
    except WrongState:
        return None


async def scores_by_tag(platform: Platform, access: Access) -> ByTag:
    """Empty until the episode ends. They are then worked out once."""
    summary = access.summary
    if summary.is_open or not (suite := await tagged_suite(platform, summary.spec.challenge)):
        return {}
    known = _remembered.setdefault(suite, OrderedDict())
    key = summary.id, summary.ended_at, access.sees_everything
    if (found := known.get(key)) is None:
        found = known[key] = await _worked_out(platform, access, suite)
        if len(known) > EPISODES_IN_MEMORY:
            known.popitem(last=False)
    return found


async def differences_by_tag(
    platform: Platform, accesses: list[Access], baseline: Side, candidate: Side, unlike: set[str]
) -> TagDifferences:
    old, new = [await tagged_suite(platform, access.summary.spec.challenge) for access in accesses]
    if not (old and new):
        return {}

    def differences() -> TagDifferences:
        cases = shared_cases(baseline, candidate, old.by_id, new.by_id, unlike)
        public_tags = set(old.challenge.public_tags) & set(new.challenge.public_tags)
        # Part marks that the reader may not see are on neither side.
        is_keeper = all(access.sees_everything for access in accesses)
        groups = tag_groups(cases, public_tags, sees_everything=is_keeper, part_marks=False)
        return compare_by_tag(baseline, candidate, cases, groups)

    return await asyncio.to_thread(differences)


async def _worked_out(platform: Platform, access: Access, suite: Suite) -> ByTag:
    summary, spec = access.summary, access.summary.spec
    try:
        tasks = await load_tasks(platform.log, suite, summary.id, spec)
    except WrongState:
        return {}  # A subset's list of cases was erased.
    marks = await marks_of(platform.pool, summary)

    def scores() -> ByTag:
        groups = access.tag_groups(list(chain.from_iterable(tasks)), suite.challenge.public_tags)
        return episode_by_tag(groups, Layout(compress(map(len, tasks)), spec.repeats), spec.scoring, marks)

    return await asyncio.to_thread(scores)
