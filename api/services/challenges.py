"""Publishing and reading challenges."""

import asyncio
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import asdict, replace

from runstone.api.paging import PAGE_BYTES, cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import is_keeper
from runstone.api.views.challenges import Binding, ChallengeDetail, ChallengeEntry
from runstone.api.views.common import Page, as_time
from runstone.api.views.leaderboards import TaskMarks
from runstone.engine.accounts.caller import Caller
from runstone.engine.authoring.validation import validated
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain.challenge import Case, Challenge
from runstone.engine.domain.events import ChallengeRef
from runstone.engine.domain.events.catalog import ChallengePublished, EnvironmentBound
from runstone.engine.errors import Forbidden, InvalidInput, WrongState
from runstone.engine.judging.step import Evaluator
from runstone.projections.catalog import queries as catalog


async def publish(
    platform: Platform, caller: Caller, challenge: Challenge, *, checked: bool = False
) -> ChallengeDetail:
    # Every task names an image or builds one, and packages are built into one.
    if challenge.blueprint.has_workspace or challenge.blueprint.packages:
        caller.require("build:images")
    if challenge.blueprint.wheels:
        raise InvalidInput("blueprint.wheels is filled in by publishing. List requirements in packages.")
    async with platform.publications.of(caller.user):
        challenge = await asyncio.to_thread(validated, challenge)
        if challenge.blueprint.packages:
            from runstone.api.services.packages import with_wheels

            challenge = await with_wheels(platform, challenge)
        published = await platform.challenges.publish(
            challenge, caller.user, operator=caller.operator, checked=checked
        )
    return await _detail(platform, published)


async def show(platform: Platform, id_or_slug: str, version: int | None = None) -> ChallengeDetail:
    return await _detail(platform, await platform.challenges.find(id_or_slug, version))


async def list_(
    platform: Platform,
    *,
    search: str | None = None,
    owner: str | None = None,
    limit: int,
    cursor: str | None = None,
) -> Page[ChallengeEntry]:
    await platform.projector.caught_up("catalog")
    found = await catalog.challenges(
        platform.pool, search=search, owner=owner or None, after=cursor, limit=page_size(limit) + 1
    )
    listed, next_cursor = cut(found, limit, lambda each: each.event.slug)
    return Page([_entry(each.id, each.event, each.time_us) for each in listed], next_cursor)


async def cases(
    platform: Platform,
    caller: Caller,
    id_or_slug: str,
    *,
    version: int | None = None,
    private_too: bool = False,
    limit: int,
    cursor: str | None = None,
) -> Page[Case]:
    challenge = await platform.challenges.find(id_or_slug, version)
    if private_too and not is_keeper(caller, challenge.published.owner):
        raise Forbidden("Only the challenge's owner or an operator can read its private cases.")
    # The cursor names the version, so that publishing in between cannot mix two suites.
    paged_version, _, offset = (cursor or "").partition("-")
    if cursor:
        challenge = await platform.challenges.find(id_or_slug, number_in(paged_version))
    suite, start = await platform.challenges.suite(challenge.ref), number_in(offset) or 0
    chosen = suite.challenge.cases if private_too else suite.public_cases
    page = list(_within_a_page(chosen[start : start + page_size(limit)]))
    stop = start + len(page)
    return Page(page, f"{challenge.published.version}-{stop}" if stop < len(chosen) else None)


def _within_a_page(cases: Iterable[Case]) -> Iterator[Case]:
    size = 0
    for case in cases:
        yield case
        if (size := size + len(msgspec.json.encode(case))) > PAGE_BYTES:
            return


async def task_marks(platform: Platform, ref: ChallengeRef) -> TaskMarks | None:
    """Of a workspace challenge. None where its cases were erased."""
    try:
        challenge = (await platform.challenges.suite(ref)).challenge
    except WrongState:
        return None
    cheats = {case.id: case.workspace.cheats for case in challenge.cases if case.workspace}
    return TaskMarks(
        cheatable=[task for task, working in cheats.items() if working],
        cheats_untried=[task for task, working in cheats.items() if working is None],
        keep_services=list(challenge.blueprint.keep_services),
    )


def binding_of(challenge: PublishedVersion, bound: EnvironmentBound) -> Binding:
    in_part = bound.environment.runtime is not None and not challenge.needs_runtime
    return Binding(bound.name, bound.version, bound.environment.digest, bound.enabled, in_part)


async def _detail(platform: Platform, challenge: PublishedVersion) -> ChallengeDetail:
    definition = await platform.challenges.definition(challenge)
    entry = _entry(challenge.id, challenge.published, challenge.time_us)
    if (bound := challenge.binding) and bound.enabled and bound.environment.evaluator == "1":
        entry = replace(entry, checked_in_process=Evaluator(definition, "1").checks_in_process)
    return ChallengeDetail(
        **asdict(entry),
        latest_version=challenge.latest_version,
        checked=challenge.checked,
        instructions=definition.instructions,
        judge=definition.judge,
        few_shot=definition.few_shot,
        tagged=challenge.published.tagged,
        public_tags=definition.public_tags,
        binding=binding_of(challenge, challenge.binding) if challenge.binding else None,
    )


def _entry(challenge_id: str, facts: ChallengePublished, time_us: int) -> ChallengeEntry:
    return ChallengeEntry(
        id=challenge_id,
        slug=facts.slug,
        title=facts.title,
        owner=facts.owner,
        version=facts.version,
        digest=facts.digest,
        execution_mode=facts.blueprint.execution_mode,
        blueprint=facts.blueprint,
        judge_type=facts.judge,
        checked_in_process=facts.in_process,
        scoring=facts.scoring,
        allow_local_execution=facts.allow_local_execution,
        cases=facts.cases,
        public_cases=facts.public_cases,
        tasks=facts.tasks,
        published_at=as_time(time_us),
    )
