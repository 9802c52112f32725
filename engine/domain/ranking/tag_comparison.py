"""How two episodes differ within each group of cases that share a tag's value."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.case import Case
from runstone.engine.domain.ranking.comparison import Side, is_scored_by_task
from runstone.engine.domain.ranking.pairing import by_case, pair_results
from runstone.engine.domain.ranking.statistics import PairedDifference
from runstone.engine.domain.ranking.tags import Groups, for_each_group


class TagDifference(Struct, frozen=True):
    """Over the group's `cases` that have verdicts on both sides. `difference` is candidate minus baseline."""

    cases: int
    regressed: int
    improved: int
    difference: PairedDifference


TagDifferences = dict[str, dict[str, TagDifference]]


def shared_cases(
    baseline: Side, candidate: Side, old: Mapping[str, Case], new: Mapping[str, Case], unlike: Collection[str]
) -> list[Case]:
    """Those that are paired, with the tags that both sides agree on, and private if they are on either."""
    judged = {each.case_id for each in baseline.results()}.intersection(
        each.case_id for each in candidate.results()
    )
    return [
        _as_shared(case, new[case.id]) for case in old.values() if case.id in judged and case.id not in unlike
    ]


def _as_shared(old: Case, new: Case) -> Case:
    if (old.tags, old.visibility) == (new.tags, new.visibility):
        return old
    visibility = "private" if old.visibility == "private" else new.visibility
    return replace(old, tags=dict(old.tags.items() & new.tags.items()), visibility=visibility)


def compare_by_tag(baseline: Side, candidate: Side, cases: Sequence[Case], groups: Groups) -> TagDifferences:
    sides = [by_case(side.results()) for side in (baseline, candidate)]

    def of_group(group: list[int]) -> TagDifference | None:
        before, after = ([each for at in group for each in side[cases[at].id]] for side in sides)
        pairing = pair_results(before, after, task_scoring=is_scored_by_task(baseline, candidate))
        if pairing.difference is None:
            return None
        return TagDifference(
            len(group), len(pairing.regressions), len(pairing.improvements), pairing.difference
        )

    return for_each_group(groups, of_group)
