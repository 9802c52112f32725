"""Starting a suite run, going on with it, and cancelling it."""

import contextlib

from runstone.api.platform import Platform
from runstone.api.services import control
from runstone.api.services.admission import admit
from runstone.api.services.reading import access_to, is_keeper
from runstone.api.services.suite_runs import table
from runstone.api.services.suite_runs.planning import plan_cells
from runstone.api.services.suite_runs.record import SuiteRecord, read_suite_run
from runstone.api.views.common import Status, as_dollars
from runstone.api.views.suite_runs import NewSuiteRun, SuiteRun
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.caps import next_cap
from runstone.engine.domain.events.suite_run import SuiteRunCancelled, SuiteRunRecapped
from runstone.engine.errors import Forbidden, WrongState
from runstone.engine.gateway.shared_cap import set_shared_cap, spent_under
from runstone.engine.log.appending import NewEvent
from runstone.engine.log.database import Connection
from runstone.engine.worker.jobs import holder_of


async def start(platform: Platform, caller: Caller, asked: NewSuiteRun, token: str) -> SuiteRun:
    """The record and all its episodes are one commit."""
    suite_run_id, (started, episodes) = f"su_{token}", await plan_cells(platform, caller, asked, token)

    async def share_cap(connection: Connection) -> None:
        if cap := started.max_cost_nanodollars:
            await set_shared_cap(connection, suite_run_id, list(episodes), cap, spent=0)

    await admit(platform, caller.user, {suite_run_id: NewEvent(started), **episodes}, share_cap)
    return await table.show(platform, caller, suite_run_id)


async def own_record(platform: Platform, caller: Caller, suite_run_id: str) -> SuiteRecord:
    record = await read_suite_run(platform, caller, suite_run_id)
    if not is_keeper(caller, record.started.owner):
        raise Forbidden("Only the suite run's owner or an operator can do this.")
    return record


async def resume(
    platform: Platform, caller: Caller, suite_run_id: str, max_cost_usd: float | None = None
) -> SuiteRun:
    """Reopens the failed cells. With none, it only gives the table, so it is always safe to send."""
    async with platform.admissions.of(suite_run_id):
        record = await own_record(platform, caller, suite_run_id)
        if record.cancelled:
            raise WrongState("The suite run was cancelled, which is final. Start a new one.")
        failed = [each for each in record.episodes if each.status == "failed" and not each.disqualified_at]
        spent = max(record.cost_nanodollars, await spent_under(platform.pool, record.id))
        cap = _next_cap(caller, record, spent, max_cost_usd)
        new_cap = as_dollars(cap) if cap != record.max_cost_nanodollars else None
        resumable = [await control.require_resumable(platform, caller, each.id, new_cap) for each in failed]
        if cap:
            await _keep_cap(platform, caller, record, cap)
        if resumable:
            await control.resume_together(platform, caller, resumable)
        await _take_over(platform, record)
    return await table.show(platform, caller, suite_run_id)


async def cancel(platform: Platform, caller: Caller, suite_run_id: str, *, force: bool = False) -> Status:
    """Sent again, it stops whatever a crash left running."""
    async with platform.admissions.of(suite_run_id):
        record = await own_record(platform, caller, suite_run_id)
        stoppable = [each for each in record.episodes if each.is_open or (force and each.landing)]
        if not stoppable and record.status != "failed":
            raise WrongState("The suite run is not running.", code="SUITE_RUN_NOT_RUNNING")
        if not record.cancelled:
            await platform.log.update(suite_run_id, lambda _: [NewEvent(SuiteRunCancelled(caller.user))])
        # Those that wait go first, or each would start as a running one made room for it.
        for summary in sorted(stoppable, key=lambda each: each.status != "queued"):
            with contextlib.suppress(WrongState):
                await control.cancel(platform, caller, summary.id, force=force)
    return Status("cancelled")


def _next_cap(caller: Caller, record: SuiteRecord, spent: int, max_cost_usd: float | None) -> int | None:
    first, cap = record.started.max_cost_nanodollars, record.max_cost_nanodollars
    was_stopped = cap and any(each.stop_reason == "cost_limit" for each in record.episodes)
    if max_cost_usd is None and not was_stopped:
        return cap
    if cap is None:
        raise WrongState("The suite run began with no cap on its cost, so it has none to change.")
    known = [each.cost_nanodollars for each in record.episodes if access_to(caller, each).sees_cost]
    withheld = spent - sum(known) if len(known) < len(record.episodes) else None
    given = None if max_cost_usd is None else round(max_cost_usd * 1e9)
    return next_cap(cap, first, given, spent=spent, withheld=withheld) or cap


async def _keep_cap(platform: Platform, caller: Caller, record: SuiteRecord, cap: int) -> None:
    if cap != record.max_cost_nanodollars:
        await platform.log.update(record.id, lambda _: [NewEvent(SuiteRunRecapped(caller.user, cap))])
    episodes = [each.id for each in record.episodes]
    await set_shared_cap(platform.pool, record.id, episodes, cap, spent=record.cost_nanodollars)


async def _take_over(platform: Platform, record: SuiteRecord) -> None:
    """A command with no server runs the cells that were left for one, or it would wait for ever."""
    for summary in record.episodes:
        if platform.holder and summary.needs_worker and not await holder_of(platform.pool, summary.id):
            journal = await platform.journals.of(summary.id)
            await journal.refresh()
            await control.hand_to(platform, journal, platform.holder)
