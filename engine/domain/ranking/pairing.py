"""Two sets of results, paired by case: what got worse, what got better, and whether it could be chance."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.ranking.statistics import PairedDifference, paired_difference


class CaseResult(Struct, frozen=True, gc=False):
    """One attempt at a case, scored 0..100. Only task scoring reads `repeat`."""

    case_id: str
    task_id: Hashable
    score: Fraction | int
    passed: bool
    repeat: int = 0


class CaseChange(Struct, frozen=True):
    """Scores (0..100) and pass rates (0..1) are means over the case's repeats."""

    case_id: str
    baseline_score: float
    candidate_score: float
    baseline_pass_rate: float
    candidate_pass_rate: float


class Pairing(Struct, frozen=True):
    """`difference` is in score points, over the cases on both sides. It is None where there are none."""

    regressions: tuple[CaseChange, ...]
    improvements: tuple[CaseChange, ...]
    unchanged: int
    only_in_baseline: tuple[str, ...]
    only_in_candidate: tuple[str, ...]
    tasks: int
    difference: PairedDifference | None

    @property
    def paired_cases(self) -> int:
        return len(self.regressions) + len(self.improvements) + self.unchanged


def pair_results(
    baseline: Iterable[CaseResult], candidate: Iterable[CaseResult], *, task_scoring: bool = False
) -> Pairing:
    """A case regressed if it passes less often, or as often with a lower score. Largest changes come first.

    Under `task_scoring` the difference is over tasks, each worth 100 in a repeat where all its cases pass.
    The baseline says which task a case belongs to.
    """
    before, after = by_case(baseline), by_case(candidate)
    sizes: dict[Hashable, int] = defaultdict(int)
    changes = []
    score_changes: dict[Hashable, Fraction | int] = defaultdict(int)
    for case_id in filter(after.__contains__, before):
        task_id = before[case_id][0].task_id
        sizes[task_id] += 1
        (old_rate, old_score), (new_rate, new_score) = _means(before[case_id]), _means(after[case_id])
        if (old_rate, old_score) != (new_rate, new_score):
            change = CaseChange(case_id, *map(float, (old_score, new_score, old_rate, new_rate)))
            changes.append(((new_rate - old_rate, new_score - old_score), change))
            score_changes[task_id] += new_score - old_score

    if task_scoring:
        tasks: dict[Hashable, list[str]] = defaultdict(list)
        for case_id in filter(after.__contains__, before):
            tasks[before[case_id][0].task_id].append(case_id)
        solved = ((_solved(before, cases), _solved(after, cases)) for cases in tasks.values())
        differences = [float(new - old) for old, new in solved if old is not None and new is not None]
        weights = [1] * len(differences)
    else:
        differences = [float(score_changes.get(task_id, 0) / 100) for task_id in sizes]
        weights = list(sizes.values())

    alike = frozenset(Counter(zip(differences, weights, strict=True)).items())
    worse = sorted((item for item in changes if item[0] < (0, 0)), key=lambda item: item[0])
    better = sorted((item for item in changes if item[0] > (0, 0)), key=lambda item: item[0], reverse=True)
    return Pairing(
        regressions=tuple(change for _, change in worse),
        improvements=tuple(change for _, change in better),
        unchanged=sum(sizes.values()) - len(changes),
        only_in_baseline=tuple(case_id for case_id in before if case_id not in after),
        only_in_candidate=tuple(case_id for case_id in after if case_id not in before),
        tasks=len(weights),
        difference=_difference_of(alike) if alike else None,
    )


@lru_cache(maxsize=1024)
def _difference_of(tasks: frozenset[tuple[tuple[float, int], int]]) -> PairedDifference:
    """`tasks` holds ((difference, weight), how many such tasks). Small groups of a tag are much alike."""
    differences, weights = zip(*(task for task, count in tasks for _ in range(count)), strict=True)
    return in_points(paired_difference(differences, weights))


def by_case(results: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    cases: dict[str, list[CaseResult]] = {}
    for result in results:
        if repeats := cases.get(result.case_id):
            repeats.append(result)
        else:
            cases[result.case_id] = [result]
    return cases


def _means(repeats: list[CaseResult]) -> tuple[Fraction | int, Fraction | int]:
    """The pass rate and the mean score, exactly."""
    if len(repeats) == 1:
        return repeats[0].passed, repeats[0].score
    passes, total = sum(result.passed for result in repeats), sum(result.score for result in repeats)
    return Fraction(passes, len(repeats)), Fraction(total, len(repeats))


def _solved(results: dict[str, list[CaseResult]], case_ids: list[str]) -> Fraction | None:
    """The share of decided repeats in which all the cases passed. One wrong case decides a repeat."""
    repeats: dict[int, list[bool]] = defaultdict(list)
    for case_id in case_ids:
        for result in results[case_id]:
            repeats[result.repeat].append(result.passed)
    decided = [all(passes) for passes in repeats.values() if len(passes) == len(case_ids) or not all(passes)]
    return Fraction(sum(decided), len(decided)) if decided else None


def in_points(difference: PairedDifference) -> PairedDifference:
    mean, low, high = (round(share * 100, 4) for share in (difference.mean, difference.low, difference.high))
    return replace(difference, mean=mean, low=low, high=high)
