from fractions import Fraction
from math import nan, sqrt
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar

from runstone.engine.domain.ranking.statistics import mean_interval, paired_difference, pass_at_k

ROUNDING = 1.1e-6
clusters = st.lists(st.tuples(st.integers(0, 20), st.integers(1, 60)), min_size=1, max_size=25)


def binary_pairs(wins, losses, ties):
    return paired_difference([1] * wins + [-1] * losses + [0] * ties, [1] * (wins + losses + ties))


@pytest.mark.parametrize("tasks", [1, 2, 5, 20, 164])
def test_unclustered_binary_scores_give_scipys_wilson_interval(tasks):
    for passes in range(0, tasks + 1, 1 + tasks // 30):
        expected = stats.binomtest(passes, tasks).proportion_ci(method="wilson")
        interval = mean_interval([1] * passes + [0] * (tasks - passes), [1] * tasks)
        assert interval == pytest.approx(tuple(expected), abs=ROUNDING)


def test_a_large_clustered_suite_gives_the_cluster_robust_interval_of_statsmodels():
    random = Random(1)
    tasks = [[float(random.random() < rate) for _ in range(8)] for rate in [0.1, 0.5, 0.7, 0.9] * 500]
    steps = [score for task in tasks for score in task]
    groups = [index for index, task in enumerate(tasks) for _ in task]
    fit = OLS(steps, [1.0] * len(steps)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    interval = mean_interval([sum(task) for task in tasks], [len(task) for task in tasks])
    assert interval == pytest.approx(tuple(fit.conf_int()[0]), abs=2e-4)


def test_many_fractional_differences_give_the_paired_t_interval_of_scipy():
    random = Random(2)
    before, after = ([random.betavariate(a, 2) for _ in range(3000)] for a in (2, 2.1))
    result = paired_difference([new - old for old, new in zip(before, after, strict=True)], [1] * 3000)
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert (result.low, result.high) == pytest.approx(tuple(expected), abs=3e-4)


@pytest.mark.parametrize(("wins", "losses", "ties"), [(6, 0, 0), (5, 0, 95), (3, 12, 5), (70, 40, 900)])
def test_binary_pairs_give_the_mcnemar_p_value_of_statsmodels(wins, losses, ties):
    expected = mcnemar([[ties, wins], [losses, 0]], exact=False, correction=True).pvalue
    assert binary_pairs(wins, losses, ties).p_value == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("wins", "losses", "ties"), [(6, 0, 14), (3, 12, 5), (70, 40, 900)])
def test_binary_pairs_give_tangos_interval_with_a_continuity_correction(wins, losses, ties):
    pairs = wins + losses + ties

    def statistic(delta, correction):
        linear = -wins - losses + (2 * pairs - wins + losses) * delta
        loss_rate = (sqrt(linear**2 + 8 * pairs * losses * delta * (1 - delta)) - linear) / (4 * pairs)
        spread = sqrt(pairs * (2 * loss_rate + delta * (1 - delta)))
        return (wins - losses - pairs * delta - correction) / spread

    z, mean = stats.norm.ppf(0.975), (wins - losses) / pairs
    low = optimize.brentq(lambda delta: statistic(delta, 1) - z, -0.999, mean)
    high = optimize.brentq(lambda delta: statistic(delta, -1) + z, mean, 0.999)
    result = binary_pairs(wins, losses, ties)
    assert (result.low, result.high) == pytest.approx((low, high), abs=ROUNDING)


def test_few_discordant_pairs_are_significant_only_where_the_exact_test_agrees():
    for wins in range(1, 25):
        for losses in range(wins + 1):
            if binary_pairs(wins, losses, 10).significant:
                assert stats.binomtest(wins, wins + losses).pvalue < 0.05
    assert binary_pairs(6, 0, 10).significant


def test_a_few_large_tasks_are_not_significant_however_many_small_ones_tie():
    assert not paired_difference([50] * 4 + [0] * 200, [50] * 4 + [1] * 200).significant


@pytest.mark.parametrize("tasks", [1, 2, 5, 20, 1000])
def test_unanimous_suites_keep_a_width(tasks):
    ones = [1] * tasks
    assert mean_interval(ones, ones)[0] < mean_interval(ones, ones)[1] == 1
    assert 0 == mean_interval([0] * tasks, ones)[0] < mean_interval([0] * tasks, ones)[1]
    assert mean_interval([0.5] * tasks, ones)[0] < 0.5 < mean_interval([0.5] * tasks, ones)[1]
    tied = binary_pairs(0, 0, tasks)
    assert (tied.low < 0 < tied.high, tied.p_value) == (True, 1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(clusters)
def test_the_interval_holds_the_mean_and_ignores_order_and_repetition(tasks):
    totals, weights = [level * size / 20 for level, size in tasks], [size for _, size in tasks]
    low, high = mean_interval(totals, weights)
    assert 0 <= low <= round(sum(totals) / sum(weights), 9) <= high <= 1
    assert mean_interval(totals[::-1], weights[::-1]) == (low, high)
    repeated = mean_interval([total * 7 for total in totals], [weight * 7 for weight in weights])
    assert repeated == pytest.approx((low, high), abs=ROUNDING)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(clusters)
def test_significance_agrees_with_the_p_value_and_swapping_sides_mirrors_the_result(tasks):
    differences, weights = [(level - 10) * size / 10 for level, size in tasks], [size for _, size in tasks]
    result = paired_difference(differences, weights)
    swapped = paired_difference([-difference for difference in differences], weights)
    assert -1 <= result.low <= result.mean <= result.high <= 1
    assert result.significant == (result.p_value < 0.05) == (not result.low <= 0 <= result.high)
    assert (swapped.low, swapped.high, swapped.p_value) == (-result.high, -result.low, result.p_value)


def test_no_tasks_rule_nothing_out():
    assert mean_interval([0], [0]) == (0, 1)
    assert (paired_difference([], []).low, paired_difference([], []).high) == (-1, 1)


@pytest.mark.parametrize(("total", "weight"), [(2, 1), (-0.1, 1), (1, 0), (nan, 1), (-1, -1)])
def test_impossible_totals_are_refused(total, weight):
    with pytest.raises(ValueError, match="cannot sum"):
        mean_interval([total], [weight])


def test_pass_at_k_is_the_hypergeometric_chance_of_a_pass():
    assert pass_at_k(10, 3, 1) == Fraction(3, 10)
    for passes in range(11):
        for k in (1, 5, 10):
            assert float(pass_at_k(10, passes, k)) == pytest.approx(stats.hypergeom.sf(0, 10, passes, k))
    with pytest.raises(ValueError, match="undefined"):
        pass_at_k(3, 1, 4)
