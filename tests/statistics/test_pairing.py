from fractions import Fraction

from runstone.engine.domain.ranking.pairing import CaseResult, pair_results
from runstone.engine.domain.ranking.statistics import paired_difference


def results(**scores):
    return [CaseResult(case_id, case_id, score, score >= 50) for case_id, score in scores.items()]


def test_cases_are_sorted_into_regressions_improvements_and_the_rest():
    pairing = pair_results(
        results(slipped=90, broke=60, mended=0, rose=60, same=100, dropped=100),
        results(slipped=55, broke=40, mended=100, rose=70, same=100, added=0),
    )
    assert [change.case_id for change in pairing.regressions] == ["broke", "slipped"]
    assert [change.case_id for change in pairing.improvements] == ["mended", "rose"]
    assert (pairing.unchanged, pairing.paired_cases) == (1, 5)
    assert (pairing.only_in_baseline, pairing.only_in_candidate) == (("dropped",), ("added",))
    assert pairing.difference.mean == 11


def test_repeats_are_averaged_exactly():
    baseline = results(a=Fraction(1, 10)) + results(a=Fraction(2, 10)) + results(b=100) + results(b=0)
    pairing = pair_results(baseline, results(a=Fraction(15, 100), b=0))
    (change,) = pairing.regressions
    assert (change.case_id, change.baseline_score, change.baseline_pass_rate) == ("b", 50, 0.5)
    assert pairing.unchanged == 1


def test_many_cases_of_one_task_count_as_one_piece_of_evidence():
    def side(score, task_of):
        return [CaseResult(str(case), task_of(case), score, score == 100) for case in range(30)]

    assert pair_results(side(0, str), side(100, str)).difference.significant
    clustered = pair_results(side(0, lambda _: "task"), side(100, lambda _: "task"))
    assert not clustered.difference.significant
    assert clustered.difference.low == round(paired_difference([30], [30]).low * 100, 4)


def test_under_task_scoring_all_cases_must_pass_in_the_same_repeat():
    def side(*repeats):
        return [
            CaseResult(case_id, "task", 100 * passed, passed, repeat)
            for repeat, verdicts in enumerate(repeats)
            for case_id, passed in zip("ab", verdicts, strict=True)
        ]

    baseline, candidate = side((True, False), (False, True)), side((True, True), (False, False))
    assert pair_results(baseline, candidate).difference.mean == 0
    assert pair_results(baseline, candidate, task_scoring=True).difference.mean == 50


def test_sides_with_no_case_in_common_have_no_difference():
    assert pair_results(results(a=100), results(b=100)).difference is None


def test_under_task_scoring_a_repeat_with_an_unscored_case_is_not_taken_as_solved():
    failed = [CaseResult("a", "task", 100, True), CaseResult("b", "task", 0, False)]
    undecided = CaseResult("a", "task", 100, True, repeat=1)
    assert pair_results(failed, [*failed, undecided], task_scoring=True).difference.mean == 0
