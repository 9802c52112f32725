"""Comparing two episodes, with only the verdicts that the caller may see."""

import asyncio

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.api.services.episode_tags import differences_by_tag
from runstone.api.services.episodes import present_whole
from runstone.api.services.reading import read_episode
from runstone.api.services.verdicts import seen_verdicts
from runstone.api.views.diff import DEFAULT_CHANGES, CaseCounts, EpisodeDiff
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import creation_of, load_tasks
from runstone.engine.domain.privacy import Access
from runstone.engine.domain.ranking.comparison import Side, compare, parse_aspects, unlike_cases

_UNRELATED = "They are of different challenges, with no judged case in common that you may read."


async def diff(
    platform: Platform,
    caller: Caller,
    baseline: str,
    candidate: str,
    *,
    vary: list[str] | None = None,
    limit: int = DEFAULT_CHANGES,
) -> EpisodeDiff:
    """`vary` names the thing being compared. `limit` bounds each list of cases."""
    accesses = [await read_episode(platform, caller, each, "provenance") for each in (baseline, candidate)]
    aspects = parse_aspects(vary or ())
    before, after = [await _side(platform, access) for access in accesses]
    unlike = await _unlike(platform, *accesses)
    comparison = await asyncio.to_thread(compare, before, after, aspects, unlike)
    old, new = [await present_whole(platform, access) for access in accesses]
    blocking = ", ".join(each.aspect for each in comparison.differences if each.blocks)
    view = EpisodeDiff(
        comparable=comparison.comparable,
        why_not=None
        if comparison.comparable
        else f"The episodes differ in {blocking}."
        if blocking
        else _UNRELATED,
        vary=aspects,
        differences=comparison.differences,
        baseline=old,
        candidate=new,
    )
    if (pairing := comparison.pairing) is None:
        return view
    unpaired = len(pairing.only_in_baseline) + len(pairing.only_in_candidate)
    return replace(
        view,
        regressions=pairing.regressions[:limit],
        improvements=pairing.improvements[:limit],
        counts=CaseCounts(
            len(pairing.regressions), len(pairing.improvements), pairing.unchanged, unpaired, len(unlike)
        ),
        difference=pairing.difference if comparison.comparable else None,
        paired_tasks=pairing.tasks,
        by_tag=await differences_by_tag(platform, accesses, before, after, unlike)
        if comparison.comparable
        else {},
    )


async def _unlike(platform: Platform, baseline: Access, candidate: Access) -> set[str]:
    old, new = baseline.summary.spec.challenge, candidate.summary.spec.challenge
    if old.cases_digest == new.cases_digest:
        return set()
    before, after = [(await platform.challenges.suite(each)).challenge.cases for each in (old, new)]
    public_only = old.id != new.id and not (baseline.sees_everything and candidate.sees_everything)
    return await asyncio.to_thread(unlike_cases, before, after, public_only=public_only)


async def _side(platform: Platform, access: Access) -> Side:
    summary, chosen = access.summary, None
    if summary.spec.subset:
        suite = await platform.challenges.suite(summary.spec.challenge)
        tasks = await load_tasks(platform.log, suite, summary.id, summary.spec)
        chosen = sorted(case.id for task in tasks for case in task if access.sees_case(case))
    side = Side(await creation_of(platform.log, summary.id), chosen)
    async for verdict in seen_verdicts(platform, access):
        if access.sees_score(verdict):
            side.add(verdict)
    return side
