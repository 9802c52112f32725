"""From what was asked to the first event of every cell. All that can be refused is refused here."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.api.services import starting
from runstone.api.services.suite_runs.contenders import baselines_of, contenders_of, require_distinct
from runstone.api.views.episodes import NewEpisode
from runstone.api.views.suite_runs import MAX_CELLS, Contender, NewSuiteRun, RowOptions, SuiteRow
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.events.suite_run import CellRef, SuiteRunStarted
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.errors import InvalidInput, Refusal
from runstone.engine.log.appending import NewEvent


class SuitePlan(NamedTuple):
    started: SuiteRunStarted
    episodes: dict[str, NewEvent]


async def plan_cells(platform: Platform, caller: Caller, asked: NewSuiteRun, token: str) -> SuitePlan:
    """Cells are in order of row, so that the first comparisons are ready early."""
    contenders = contenders_of(asked)
    if not (asked.challenges and contenders):
        raise InvalidInput("A suite run needs at least one challenge and one model.")
    if (count := len(asked.challenges) * len(contenders)) > MAX_CELLS:
        raise InvalidInput(f"That makes {count:,} cells, and a suite run may have {MAX_CELLS:,}.")
    baselines = baselines_of(asked.baseline, contenders)
    if asked.fail_on_regression and not baselines:
        raise InvalidInput("Failing on a regression needs a baseline, and another model to compare with it.")

    def episode_id(row: str, contender: str) -> str:
        return derived_id("ep", token, row, contender)

    cells, episodes = [], {}
    for row_name, row in (await _rows(platform, asked)).items():
        for name, (_, contender) in contenders.items():
            baseline = episode_id(row_name, baselines[name]) if name in baselines else None
            cells.append(cell := CellRef(row_name, name, episode_id(row_name, name), baseline))
            try:
                episodes[cell.episode] = await starting.planned(
                    platform, caller, _cell(asked, row, contender)
                )
            except Refusal as refusal:
                refusal.message = f"{name[:200]} on {row_name}: {refusal.message}"
                raise
    cap = None if asked.max_cost_usd is None else round(asked.max_cost_usd * 1e9)
    started = SuiteRunStarted(
        caller.user, asked.name, tuple(cells), asked.baseline, asked.fail_on_regression, cap
    )
    return SuitePlan(started, episodes)


def _cell(asked: NewSuiteRun, row: SuiteRow, contender: Contender) -> NewEpisode:
    """Each episode has the whole cap as its own too, which refuses a model whose cost cannot be counted."""
    shared, own = (msgspec.to_builtins(each.settings or GenerationSettings()) for each in (asked, contender))
    options = {
        name: value
        for holder in (asked, row)
        for name in RowOptions.__struct_fields__
        if (value := getattr(holder, name)) is not None
    }
    return NewEpisode(
        challenge=row.slug,
        challenge_version=row.version,
        model=contender.model,
        harness=contender.harness,
        skill=asked.skill if contender.skill is None else contender.skill,
        settings=msgspec.convert(shared | own, GenerationSettings),
        deadline_seconds=asked.deadline_seconds,
        max_cost_usd=asked.max_cost_usd,
        **options,
    )


async def _rows(platform: Platform, asked: NewSuiteRun) -> dict[str, SuiteRow]:
    """By name. Each is held to one version, so its cells can be paired whatever is published meanwhile."""
    rows = []
    for given in asked.challenges:
        row = SuiteRow(given) if isinstance(given, str) else given
        found = (await platform.challenges.find(row.slug, row.version)).published
        rows.append((row.name or found.slug, replace(row, version=found.version)))
    require_distinct(name for name, _ in rows)
    return dict(rows)
