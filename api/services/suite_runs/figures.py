"""A completed cell's interval, and its difference from its baseline. Neither can change, so both are kept."""

import asyncio
from collections import OrderedDict
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.privacy import Access
from runstone.engine.domain.ranking.statistics import PairedDifference
from runstone.engine.domain.ranking.task_scores import passes_in, scores_in
from runstone.engine.judging.versions import gives_part_marks

FIGURES_IN_MEMORY = 10_000


class Figures(NamedTuple):
    interval: tuple[float, float]
    difference: PairedDifference | None
    by_verdicts: bool


_figures: OrderedDict[tuple[str, str | None, bool], Figures] = OrderedDict()


async def figures_of(platform: Platform, access: Access, baseline: Summary | None) -> Figures:
    """Both episodes are completed, and of one row."""
    key = (access.summary.id, baseline.id if baseline else None, access.sees_everything)
    if (figures := _figures.get(key)) is None:
        created, tallied = await _ends_of(platform, access.summary)
        against = (await _ends_of(platform, baseline))[1].tally if baseline else None
        by_verdicts = gives_part_marks(created.spec.judge) and not access.sees_whole(tallied)
        figures = await asyncio.to_thread(_worked_out, created, tallied.tally, against, by_verdicts)
        _figures[key] = figures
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


def _worked_out(
    created: events.Created, tally: events.Tally, baseline: events.Tally | None, by_verdicts: bool
) -> Figures:
    """The interval is one that a board shows to anyone. A difference of part marks is not."""
    scores, difference = scores_in(created, tally), None
    if baseline and by_verdicts:
        difference = passes_in(tally).difference_from(passes_in(baseline))
    elif baseline:
        difference = scores.difference_from(scores_in(created, baseline))
    return Figures(scores.interval(), difference, by_verdicts)
