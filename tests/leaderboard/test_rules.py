from itertools import permutations

import pytest

from runstone.engine.domain import events
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.statistics import mean_interval
from tests.leaderboard.given import cancelled, completed, in_turn, only_row, ranking_of, standings
from tests.support.histories import SANDBOXED, SKILL, Script, Suite, history

PROGRAMS = Suite("programs", ("oo", "ox"), "task", "tokens", sandboxed=True)


def test_the_score_is_the_mean_of_completed_episodes_and_never_the_best():
    row = only_row(completed("++++"), completed("+---"))
    assert (row.rank, row.score, row.attempts, row.completed) == (1, 62.5, 2, 2)


def test_episodes_weigh_the_same_whatever_their_repeats_and_order():
    episodes = completed("++++"), completed("-" * 12, repeats=3), completed("++--" * 2, repeats=2)
    (row, *others) = (only_row(*order) for order in permutations(episodes))
    assert row.score == 50
    assert others == [row] * 5


def test_stopping_a_bad_run_lowers_the_score_by_the_steps_that_were_judged():
    row = only_row(completed("+++-"), cancelled("--"))
    assert (row.score, row.completed_mean, row.attempts, row.cancelled) == (50, 75, 2, 1)
    assert row.interval[0] < row.score < row.interval[1]


def test_stopping_a_good_run_does_not_raise_the_score():
    assert only_row(completed("+---"), cancelled("+++")).score == 25


def test_middling_abandoned_runs_cannot_dilute_a_bad_one():
    diluted = only_row(completed("+++-"), cancelled("--"), *[cancelled("++-")] * 5)
    assert diluted.score == 50


def test_an_unscored_step_is_never_a_zero():
    row = only_row(completed("++++"), completed("++??"))
    assert (row.score, row.failed) == (100, 1)


def test_a_failed_episode_counts_once_and_resuming_it_hides_nothing():
    assert only_row(completed("++++"), completed("-???")).score == 80
    reopened = only_row(completed("++++"), completed("-???").resume())
    assert (reopened.score, reopened.failed, reopened.running) == (80, 0, 1)
    again = completed("-???").resume().play("-??").finish().resume().cancel()
    assert only_row(completed("++++"), again).score == pytest.approx(200 / 3)
    finished = only_row(completed("++++"), completed("-???").resume().play("+++").finish())
    assert (finished.score, finished.attempts) == (87.5, 2)


def test_cancelling_at_a_programs_first_wrong_case_costs_as_much_as_letting_it_fail():
    suite = Suite(tasks=("o" * 10,), sandboxed=True)
    good = completed("+" * 10, suite)
    assert only_row(good, cancelled("-", suite)).score == only_row(good, completed("-" * 10, suite)).score
    assert only_row(good, cancelled("-", suite).disqualify()).score == 100


def test_under_task_scoring_one_wrong_case_of_an_abandoned_run_costs_its_task():
    assert only_row(completed("+++-", PROGRAMS)).score == 50
    assert only_row(completed("++++", PROGRAMS), cancelled("-", PROGRAMS)).score == pytest.approx(200 / 3)
    assert only_row(completed("++++", PROGRAMS), cancelled("+", PROGRAMS)).score == 100


def test_an_entry_with_nothing_completed_is_listed_with_no_rank_and_no_figures():
    board = standings(cancelled("++-"), Script().play("+++"))
    (row,) = board.unranked
    assert (board.rows, row.attempts, row.running) == ([], 2, 1)
    assert (row.rank, row.score, row.interval, row.output_tokens, row.pass_at_k) == (*[None] * 4, {})


def test_a_running_episode_shows_nothing_of_its_verdicts():
    assert standings(completed("++--"), Script().play("---")) == standings(completed("++--"), Script())


def test_a_rejudging_is_on_no_board():
    assert only_row(completed("+---"), completed("++++", rejudges="ep_0")) == only_row(completed("+---"))


def test_a_disqualified_episode_leaves_the_score_and_stays_visible_with_its_reason():
    row = only_row(
        completed("+---"), completed("++++").disqualify("Leaked."), cancelled("-").disqualify("Oops.")
    )
    assert (row.score, row.attempts, row.disqualified, row.running) == (25, 3, 2, 0)
    assert [(each.episode, each.reason) for each in row.disqualifications] == [
        ("ep_2", "Oops."),
        ("ep_1", "Leaked."),
    ]
    assert row.interval == only_row(completed("+---")).interval


def test_skills_and_settings_make_variants_and_the_challenges_owner_is_marked():
    board = standings(
        completed("++++"),
        completed("+++-", skill=SKILL),
        cancelled("", settings=GenerationSettings(temperature=0.5)),
        completed("++--", owner="owner"),
    )
    assert [(row.variants, row.by_challenge_owner) for row in board.rows] == [
        (3, False),
        (3, False),
        (1, True),
    ]


def test_versions_environments_and_provenance_have_boards_of_their_own():
    ranking = ranking_of(
        in_turn(
            completed("++++"),
            completed("++++", Suite(version=2)),
            completed("++++", environment=SANDBOXED),
            completed("++", runner="own_machine"),
        )
    )
    assert [len(ranking.standings(board).rows) for board in ranking.boards] == [1, 1, 1, 1]


def test_equal_scores_share_a_rank():
    marks = {"lab:d": "----", "lab:c": "+-+-", "lab:b": "++--", "lab:a": "++++"}
    rows = standings(*(completed(each, model=model) for model, each in marks.items())).rows
    assert [(row.rank, row.model) for row in rows] == [(1, "lab:a"), (2, "lab:b"), (2, "lab:c"), (4, "lab:d")]


def test_entries_whose_intervals_overlap_share_a_range_of_ranks():
    suite = Suite(tasks=("o",) * 40)
    rows = standings(
        *(completed("+" * n + "-" * (40 - n), suite, model=f"lab:{n}") for n in (38, 35, 5))
    ).rows
    assert [(row.rank, row.rank_range) for row in rows] == [(1, (1, 2)), (2, (1, 2)), (3, (3, 3))]


def test_the_interval_is_clustered_by_task_and_repeating_a_run_does_not_narrow_it():
    suite = Suite(tasks=("ooo", "ox"), sandboxed=True)
    expected = pytest.approx([bound * 100 for bound in mean_interval([3, 1], [3, 2])])
    assert only_row(completed("++++-", suite)).interval == expected
    assert only_row(*[completed("++++-", suite)] * 9).interval == expected


def test_pass_at_k_draws_on_every_repeat_of_every_completed_episode():
    row = only_row(completed("+---" + "++--", repeats=2), completed("+---"))
    assert row.pass_at_k == pytest.approx({1: 100 / 3, 2: 125 / 3, 3: 50})


def test_tokens_and_cost_are_means_for_one_repeat():
    row = only_row(completed("++++"), completed("+" * 8, repeats=2))
    assert (row.output_tokens, row.cost_usd) == (20, 4e-6)
    assert only_row(completed("++", runner="own_machine")).cost_usd is None


def test_boards_are_the_same_with_every_step_event_withheld():
    everything = history(seed=1, episodes=60)
    whole = ranking_of(everything)
    sealed = ranking_of([each for each in everything if not isinstance(each[1], events.Result)])
    assert [*map(whole.standings, whole.boards)] == [*map(sealed.standings, sealed.boards)] != []
