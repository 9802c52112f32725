"""A suite run's table and its gate, as one caller may read them."""

import time

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services import episodes
from runstone.api.services.reading import access_to
from runstone.api.services.suite_runs.figures import Figures, figures_of
from runstone.api.services.suite_runs.record import SuiteRecord, read_suite_run
from runstone.api.views.common import Page, as_dollars, as_time
from runstone.api.views.episodes import Episode
from runstone.api.views.suite_runs import Cell, Contrast, Gate, SuiteRun, SuiteRunEntry
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.lifecycle import OPEN_STATUSES
from runstone.engine.domain.events.suite_run import CellRef
from runstone.engine.domain.ranking.task_scores import SIGNIFICANCE, holm_adjusted
from runstone.projections.catalog import queries as catalog


async def show(platform: Platform, caller: Caller, suite_run_id: str, *, wait: float = 0) -> SuiteRun:
    """With `wait`, returns as soon as every cell has ended, or after that many seconds."""
    record, until = await read_suite_run(platform, caller, suite_run_id), time.monotonic() + wait
    if wait and (waited_for := [each.id for each in record.episodes if each.is_open]):
        for episode_id in waited_for:
            if (left := until - time.monotonic()) > 0:
                await episodes.show(platform, caller, episode_id, wait=left)
        record = await read_suite_run(platform, caller, suite_run_id)
    return await _table(platform, caller, record)


async def _table(platform: Platform, caller: Caller, record: SuiteRecord) -> SuiteRun:
    accesses, started = [access_to(caller, summary) for summary in record.episodes], record.started
    figures = await _figures(platform, record)
    kept = {access.summary.id for access in accesses if access.sees_everything}
    contrasts = _contrasts([cell.episode for cell in started.cells if cell.baseline], figures, kept)
    cells = [
        _cell(ref, episode, figures.get(ref.episode), contrasts.get(ref.episode))
        for ref, episode in zip(started.cells, await episodes.present(platform, accesses), strict=True)
    ]
    costs = [cell.cost_usd for cell in cells if cell.cost_usd is not None]
    return SuiteRun(
        id=record.id,
        name=started.name,
        owner=started.owner,
        status=record.status,
        baseline=started.baseline,
        fail_on_regression=started.fail_on_regression,
        gate=_gate(cells) if any(cell.baseline for cell in cells) else None,
        cost_usd=round(sum(costs), 9) if costs else None,
        cost_is_whole=all(cell.cost_usd is not None for cell in cells if cell.settled),
        max_cost_usd=as_dollars(record.max_cost_nanodollars),
        created_at=as_time(record.created_us),
        cells=cells,
    )


async def list_(
    platform: Platform, caller: Caller, *, limit: int, cursor: str | None = None
) -> Page[SuiteRunEntry]:
    """Newest first."""
    await platform.projector.caught_up("catalog")
    found = await catalog.suite_runs(platform.pool, before=number_in(cursor), limit=page_size(limit) + 1)
    listed, next_cursor = cut(found, limit, lambda each: each.position)
    return Page([await _entry(platform, caller, each.id) for each in listed], next_cursor)


async def _entry(platform: Platform, caller: Caller, suite_run_id: str) -> SuiteRunEntry:
    record = await read_suite_run(platform, caller, suite_run_id)
    started, is_over = record.started, record.status not in OPEN_STATUSES
    gate = (await _table(platform, caller, record)).gate if started.fail_on_regression and is_over else None
    return SuiteRunEntry(
        id=record.id,
        name=started.name,
        owner=started.owner,
        status=record.status,
        gate_passed=gate.passed if gate else None,
        rows=list(dict.fromkeys(cell.row for cell in started.cells)),
        contenders=list(dict.fromkeys(cell.contender for cell in started.cells)),
        created_at=as_time(record.created_us),
    )


async def _figures(platform: Platform, record: SuiteRecord) -> dict[str, Figures]:
    completed = {each.id: each for each in record.episodes if each.status == "completed"}
    return {
        ref.episode: await figures_of(platform, completed[ref.episode], completed.get(ref.baseline or ""))
        for ref in record.started.cells
        if ref.episode in completed
    }


def _contrasts(compared: list[str], figures: dict[str, Figures], kept: set[str]) -> dict[str, Contrast]:
    """A comparison that cannot be made yet counts among the tests, so a finding is never taken back.

    `kept` are the episodes of challenges that the reader keeps. One adjusted p-value can repeat another.
    """
    differences = {each: figures[each].difference if each in figures else None for each in compared}
    adjusted = holm_adjusted([each.p_value if each else 1.0 for each in differences.values()])
    withheld = {
        each
        for each in compared
        if differences[each] and figures[each].has_private_marks and each not in kept
    }
    return {
        episode_id: Contrast(
            mean=difference.mean,
            low=None if episode_id in withheld else difference.low,
            high=None if episode_id in withheld else difference.high,
            p_value=None if episode_id in withheld else difference.p_value,
            adjusted_p_value=None if withheld else p_value,
            significant=difference.significant and p_value <= SIGNIFICANCE,
        )
        for (episode_id, difference), p_value in zip(differences.items(), adjusted, strict=True)
        if difference
    }


def _cell(ref: CellRef, episode: Episode, figures: Figures | None, contrast: Contrast | None) -> Cell:
    spent = filter(None, (episode.usage, episode.judge_usage, episode.lost_usage))
    costs = [each.cost_usd for each in spent if each.cost_usd is not None]
    return Cell(
        challenge=episode.challenge.slug,
        model=episode.model,
        episode=episode.id,
        score=episode.score,
        row=ref.row,
        contender=ref.contender,
        harness=episode.harness,
        version=episode.challenge.version,
        status=episode.status,
        interval=figures.interval if figures else None,
        baseline=ref.baseline,
        difference=contrast,
        settled=episode.settled,
        total=episode.counts.total,
        cost_usd=round(sum(costs), 9) if costs else None,
        landing=episode.landing,
        disqualified=episode.disqualified_for is not None,
        stop_reason=episode.stop_reason,
        stop_message=episode.stop_message,
        holdup=episode.holdup,
    )


def _gate(cells: list[Cell]) -> Gate:
    objections = [f"{cell.contender} on {cell.row} {why}." for cell in cells if (why := _objection_to(cell))]
    return Gate(not objections, sum(cell.baseline is not None for cell in cells), objections)


def _objection_to(cell: Cell) -> str | None:
    if cell.score is None:
        return "has no score yet" if cell.is_open else "has no score"
    if cell.disqualified:
        return "was disqualified"
    if (difference := cell.difference) and difference.is_regression:
        p_value = difference.adjusted_p_value
        grounds = "" if p_value is None else f" (adjusted p = {p_value:.2g})"
        return f"is {-difference.mean:.2f} points below its baseline{grounds}"
    return None
