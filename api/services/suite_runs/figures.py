"""A completed cell's interval, and its difference from its baseline. Neither can change, so both are kept."""

import asyncio
from collections import OrderedDict
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.privacy import has_private_facts
from runstone.engine.domain.ranking.statistics import PairedDifference
from runstone.engine.domain.ranking.task_scores import scores_in
from runstone.engine.judging.versions import gives_part_marks

FIGURES_IN_MEMORY = 10_000


class Figures(NamedTuple):
    interval: tuple[float, float]
    difference: PairedDifference | None
    has_private_marks: bool


_figures: OrderedDict[tuple[str, str | None], Figures] = OrderedDict()


async def figures_of(platform: Platform, summary: Summary, baseline: Summary | None) -> Figures:
    """Both episodes are completed, and of one row."""
    key = (summary.id, baseline.id if baseline else None)
    if (figures := _figures.get(key)) is None:
        created, tallied = await _ends_of(platform, summary)
        against = (await _ends_of(platform, baseline))[1] if baseline else None
        figures = _figures[key] = await asyncio.to_thread(_worked_out, created, tallied, against)
        while len(_figures) > FIGURES_IN_MEMORY:
            _figures.popitem(last=False)
    return figures


async def _ends_of(platform: Platform, summary: Summary) -> tuple[events.Created, events.Tallied]:
    """An ending comes straight after its tally."""
    versions = (1, summary.ended_at - 1)
    stored = await platform.log.read_versions(summary.id, versions, content=False)
    created, tallied = (stored[version].decoded().event for version in versions)
    assert isinstance(created, events.Created)
    assert isinstance(tallied, events.Tallied)
    return created, tallied


def _worked_out(created: events.Created, tallied: events.Tallied, baseline: events.Tallied | None) -> Figures:
    scores = scores_in(created, tallied.tally)
    difference = scores.difference_from(scores_in(created, baseline.tally)) if baseline else None
    is_private = gives_part_marks(created.spec.judge) and has_private_facts(tallied)
    return Figures(scores.interval(), difference, is_private)
