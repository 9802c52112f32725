"""An episode's steps. History says which events settled them, and the log has the rest."""

from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from runstone.api.paging import MAX_LIMIT, PAGE_BYTES, cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import read_episode
from runstone.api.services.step_choice import choose_steps
from runstone.api.services.step_details import StepDetails
from runstone.api.views.common import Page, Problem
from runstone.api.views.steps import EVERY_STEP, SandboxRun, Step, StepDetail, StepFilter
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.episode.scoring import step_score
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.privacy import Access
from runstone.engine.domain.verdict import Verdict
from runstone.engine.errors import NotFound, WrongState
from runstone.engine.judging.judges.reward import for_a_harness
from runstone.engine.log.store import StoredEvent
from runstone.projections.history import queries as history
from runstone.sandbox.python.profile import Outcome

# A few steps are read first, and then as many at a time as should come to about this much text.
READ_BYTES = 2_000_000
FIRST_READ_STEPS, MOST_READ_STEPS = 4, 100


async def list_(
    platform: Platform,
    caller: Caller,
    episode_id: str,
    *,
    limit: int,
    cursor: str | None = None,
    wanted: StepFilter = EVERY_STEP,
    content: bool = True,
) -> Page[Step]:
    """Settled steps, in order."""
    access, after = await read_episode(platform, caller, episode_id), number_in(cursor)
    found = await _settled(platform, access, -1 if after is None else after, page_size(limit) + 1, wanted)
    settled, next_cursor = cut(found, limit, lambda pair: pair[0])
    steps: list[Step] = []
    size = 0
    async for some, some_bytes in _in_reads(platform, access, settled, content):
        steps, size = steps + some, size + some_bytes
        if size > PAGE_BYTES and len(steps) < len(settled):
            return Page(steps, str(steps[-1].step))
    return Page(steps, next_cursor)


async def in_order(platform: Platform, access: Access) -> AsyncIterator[list[Step]]:
    """Every settled step that the reader may see, a few at a time."""
    after = -1
    while found := await _settled(platform, access, after, MAX_LIMIT):
        after = found[-1][0]
        async for some, _ in _in_reads(platform, access, found, content=True):
            yield some


async def show(platform: Platform, caller: Caller, episode_id: str, number: int) -> StepDetail:
    access = await read_episode(platform, caller, episode_id)
    found = await _settled(platform, access, number - 1, 1) if 0 <= number < access.summary.total else []
    if not found or found[0][0] != number:
        raise NotFound(f"Step {number} has no result that you can see.", code="STEP_NOT_FOUND")
    ((step, _),) = await _read(platform, access, [found[0][1]], content=True)
    return await StepDetails(platform, access).of(step)


async def _settled(
    platform: Platform, access: Access, after: int, limit: int, wanted: StepFilter = EVERY_STEP
) -> list[tuple[int, int]]:
    choice = await choose_steps(platform, access, wanted)
    return await history.settled_steps(platform.pool, access.summary, choice, beyond=after, limit=limit)


async def _in_reads(
    platform: Platform, access: Access, settled: Sequence[tuple[int, int]], content: bool
) -> AsyncIterator[tuple[list[Step], int]]:
    """Some steps at a time, and the bytes of content behind them."""
    done, stride = 0, FIRST_READ_STEPS if content else len(settled)
    while versions := [version for _, version in settled[done : done + stride]]:
        read = await _read(platform, access, versions, content)
        done, size = done + len(read), sum(step_bytes for _, step_bytes in read)
        stride = min(1 + READ_BYTES * len(read) // (size + 1), MOST_READ_STEPS)
        yield [step for step, _ in read], size


async def _read(
    platform: Platform, access: Access, versions: Sequence[int], content: bool
) -> list[tuple[Step, int]]:
    """Each step, and the bytes of content behind it."""
    stream = access.summary.id
    rows = await platform.log.read_versions(stream, versions, content=content)
    settlings = [
        (rows[version], event, content and access.sees_whole(event))
        for version in versions
        if isinstance(event := rows[version].decoded().event, events.Judged | events.StepFailed)
    ]
    wanted = {at for _, event, shown in settlings if shown for at in (event.answered_at, event.executed_at)}
    evidence = await platform.log.read_versions(stream, wanted) if wanted else {}
    cases = await cases_by_id(platform, access) if wanted else {}
    steps = []
    for row, event, shown in settlings:
        answered, executed = evidence.get(event.answered_at), evidence.get(event.executed_at)
        if shown:
            size = sum(len(each.content or b"") for each in (row, answered, executed) if each)
            size += len(case.expected or "") if (case := cases.get(event.case_id)) else 0
            steps.append(
                (_with_content(_with_case(_facts(access, event), cases), row, answered, executed), size)
            )
        else:
            steps.append((_facts(access, event), 0))
    if access.summary.spec.harness:
        failures = await _harness_failures(platform, stream, [event.answered_at for _, event, _ in settlings])
        steps = [
            (replace(step, harness_failure=code, prompt=step.prompt and for_a_harness(step.prompt)), size)
            for (step, size), code in zip(steps, failures, strict=True)
        ]
    return steps


async def _harness_failures(
    platform: Platform, stream: str, answered_at: list[int]
) -> list[events.WorkEnding | None]:
    """One of a few fixed codes, which is all that a harness's owner learns of a private trial."""
    endings = {
        version: event.trial.ending
        for version, row in (await platform.log.read_versions(stream, answered_at, content=False)).items()
        if isinstance(event := row.decoded().event, events.ModelResponded) and event.trial
    }
    return [None if endings.get(version) == "finished" else endings.get(version) for version in answered_at]


async def cases_by_id(platform: Platform, access: Access) -> dict[str, Case]:
    try:
        return (await platform.challenges.suite(access.summary.spec.challenge)).by_id
    except WrongState:
        return {}  # They were erased, and the steps are still worth reading.


def _with_case(step: Step, cases: dict[str, Case]) -> Step:
    case = cases.get(step.case_id)
    return replace(step, expected=case.expected, tags=case.tags) if case else step


def _facts(access: Access, event: events.Judged | events.StepFailed) -> Step:
    """What anyone who may see the step at all may see."""
    named = Step(
        event.step,
        event.case_id,
        "private" if event.private else "public",
        None,
        None,
        None,
        None,
        None,
        None,
        None,
    )
    if (repeats := access.summary.spec.repeats) > 1:
        named = replace(named, repeat=event.step * repeats // access.summary.total + 1)
    if isinstance(event, events.StepFailed):
        return replace(named, error=Problem(event.code, ""))
    sandbox = SandboxRun(event.sandbox_status, None, None) if event.sandbox_status else None
    score = step_score(event.points) if access.sees_score(event) else None
    return replace(named, passed=event.kind == "passed", score=score, verdict=event.kind, sandbox=sandbox)


def _with_content(
    step: Step, settling: StoredEvent, answered: StoredEvent | None, executed: StoredEvent | None
) -> Step:
    if step.error:
        step = replace(step, error=Problem(step.error.code, settling.content_as(str) or ""))
    elif verdict := settling.content_as(Verdict):
        step = replace(
            step,
            reason=verdict.reason,
            breakdown=verdict.breakdown,
            extracted=verdict.extracted,
            extraction_rule=verdict.rule,
        )
    if answered and (exchange := answered.content_as(Exchange)):
        step = replace(
            step,
            prompt=exchange.prompt,
            answer=exchange.reply.text,
            reasoning=exchange.reply.reasoning,
            extraction_rule=step.extraction_rule or exchange.extraction_rule,
            tool_calls=exchange.reply.tool_calls,
            usage=exchange.reply.usage,
            settings_sent=exchange.reply.settings_sent,
        )
    responded = answered.decoded().event if answered else None
    if isinstance(responded, events.ModelResponded) and responded.trial:
        cited = responded.trial
        step = replace(step, turns=cited.turns, restores=cited.restores, diverged_at=cited.diverged_at)
    if executed and (ran := executed.content_as(Outcome)):
        stdout, stderr = ran.stdout.decode(errors="replace"), ran.stderr.decode(errors="replace")
        step = replace(
            step,
            sandbox=SandboxRun(ran.status, stdout, stderr, ran.exit_code, ran.duration_ms, ran.out_of_memory),
        )
    return step
