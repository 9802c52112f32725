"""How two episodes differ within each group of cases that share a tag's value."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.case import Case
from runstone.engine.domain.ranking.comparison import Side, is_scored_by_task, results_of
from runstone.engine.domain.ranking.pairing import CaseResult, pair_results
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
    judged = {each.case_id for each in baseline.verdicts} & {each.case_id for each in candidate.verdicts}
    return [
        replace(
            case,
            tags=dict(case.tags.items() & new[case.id].tags.items()),
            visibility="private" if case.visibility == "private" else new[case.id].visibility,
        )
        for case in old.values()
        if case.id in judged and case.id not in unlike
    ]


def compare_by_tag(baseline: Side, candidate: Side, cases: Sequence[Case], groups: Groups) -> TagDifferences:
    sides = [defaultdict[str, list[CaseResult]](list) for _ in range(2)]
    for by_case, side in zip(sides, (baseline, candidate), strict=True):
        for result in results_of(side):
            by_case[result.case_id].append(result)

    def of_group(group: list[int]) -> TagDifference | None:
        before, after = ([each for at in group for each in by_case[cases[at].id]] for by_case in sides)
        pairing = pair_results(before, after, task_scoring=is_scored_by_task(baseline, candidate))
        if pairing.difference is None:
            return None
        return TagDifference(
            len(group), len(pairing.regressions), len(pairing.improvements), pairing.difference
        )

    return for_each_group(groups, of_group)
