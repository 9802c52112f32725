"""Bringing every run of a challenge's earlier boards onto its current one, by judging its answers."""

import contextlib

from msgspec.structs import replace

from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.platform import Platform
from runstone.api.services.control import reopen
from runstone.api.services.regrade_plan import Plan, PlannedRun, plan
from runstone.api.services.regrade_report import judge_calls, report
from runstone.api.services.starting import judged_again, require_judge, task_sizes_of
from runstone.api.views.regrading import NewRegrade, Regrading
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.layout import MAX_STEPS, TaskSizes, case_count
from runstone.engine.domain.episode.state import evolve, initial_state
from runstone.engine.domain.events import wire
from runstone.engine.errors import WrongState
from runstone.engine.gateway.spending import require_allowance
from runstone.engine.log.appending import Append, Head, NewEvent, write
from runstone.engine.log.store import read_range
from runstone.engine.wording import counted
from runstone.engine.worker import holds
from runstone.engine.worker.jobs import enqueue


async def show(
    platform: Platform,
    caller: Caller,
    id_or_slug: str,
    *,
    limit: int = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Regrading:
    return await report(platform, await plan(platform, caller, id_or_slug), limit=limit, cursor=cursor)


async def start(platform: Platform, caller: Caller, id_or_slug: str, asked: NewRegrade) -> Regrading:
    """There is no way to name runs: all of a board's move, in one commit, or none do."""
    planned = await plan(platform, caller, id_or_slug)
    judge = planned.suite.challenge.judge
    require_judge(platform, judge, planned.suite, planned.environment)
    if calls := judge_calls(planned):
        if not asked.confirm_judge_calls:
            message = f"This calls the judge model {judge.judge_model} for up to {counted(calls, 'step')}."
            raise WrongState(f"{message} Confirm it.", code="CONFIRMATION_REQUIRED")
        await require_allowance(platform.pool, platform.settings.limits, caller.user)
    await _create(platform, caller, planned, [move for move in planned.moves if move.state == "to_move"])
    for move in planned.moves:
        if move.regrade and move.state == "stopped":
            journal = await platform.journals.of(move.regrade.id)
            # Another regrade may have got there first.
            with contextlib.suppress(WrongState):
                await reopen(platform, journal, caller.user)
    return await show(platform, caller, id_or_slug)


async def stop(platform: Platform, caller: Caller, id_or_slug: str) -> Regrading:
    message = f"{caller.user} stopped the regrade."
    for move in (await plan(platform, caller, id_or_slug)).moves:
        if move.regrade and move.regrade.is_open:
            journal = await platform.journals.of(move.regrade.id)
            await journal.decide(
                lambda state: decider.fail(state, "regrade_stopped", message) if state.is_open else None
            )
    return await show(platform, caller, id_or_slug)


async def _create(platform: Platform, caller: Caller, planned: Plan, moves: list[PlannedRun]) -> None:
    if not moves:
        return
    runners = {move.original.spec.runner for move in moves}
    sizes = {runner: await task_sizes_of(planned.suite, runner) for runner in runners}
    appends, to_run = [], []
    for move in moves:
        original = move.original
        # The same run gets the same id on the same board, so it can never move there twice.
        stream = derived_id("ep", "regrade", original.id, planned.challenge.ref, planned.environment.digest)
        created = _created(platform, caller, planned, move, sizes[original.spec.runner])
        ending = await _disqualified(platform, move, created)
        appends.append(Append(Head(stream), [*map(NewEvent, (created, *ending))]))
        if not ending:
            to_run.append((stream, created.spec))
    async with platform.log.transaction() as connection:
        for ahead, (stream, spec) in enumerate(to_run, 1):
            if platform.holder:
                await holds.take(connection, stream, platform.holder)
            await enqueue(connection, stream, spec, ahead=ahead)
        if (position := min(await write(connection, appends))) < 0:
            raise WrongState("Another regrade of this challenge began at the same moment.")
        # A replay holds a regrade to every run that stands before it in the log.
        since = await read_range(connection, planned.as_of, position, wire.wire_types(events.Created))
        if any(isinstance(each.event, events.Created) and planned.takes(each.event.spec) for each in since):
            raise WrongState("A run began on an earlier board at the same moment. Regrade again.")


def _created(
    platform: Platform, caller: Caller, planned: Plan, move: PlannedRun, sizes: TaskSizes
) -> events.Created:
    judge, original = planned.suite.challenge.judge, move.original
    if case_count(sizes) * original.spec.repeats > MAX_STEPS:
        raise WrongState(f"{original.id} would have more than {MAX_STEPS:,} steps on the current version.")
    spec = judged_again(platform, original, judge, planned.challenge, planned.environment)
    return events.Created(replace(spec, regrade=events.Regrade(caller.user)), sizes)


async def _disqualified(platform: Platform, move: PlannedRun, created: events.Created) -> list[events.Event]:
    """A disqualified run arrives ended and disqualified, so it never counts and costs no judging."""
    if not (version := move.original.disqualified_at):
        return []
    (row,) = (await platform.log.read_versions(move.original.id, [version], content=False)).values()
    disqualified, state, history = row.decoded().event, initial_state(created, 0), []
    assert isinstance(disqualified, events.Disqualified)
    for event in decider.with_tally(state, decider.cancel(state, disqualified.by, force=False)):
        evolve(state, event, 0)
        history.append(event)
    return [*history, disqualified]
