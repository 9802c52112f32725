from itertools import permutations

import pytest

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.generation import GenerationSettings, Usage
from runstone.engine.domain.ranking.rows import explain
from runstone.engine.domain.ranking.statistics import mean_interval
from tests.leaderboard.given import (
    cancelled,
    completed,
    in_turn,
    only_row,
    ranking_of,
    standings,
    standings_of,
)
from tests.support.histories import SANDBOXED, SKILL, Script, Suite, history

PROGRAMS = Suite("programs", ("oo", "ox"), "task", "tokens", sandboxed=True)


def test_the_score_is_the_mean_of_completed_episodes_and_never_the_best():
    row = only_row(completed("++++"), completed("+---"))
    assert (row.rank, row.score, row.attempts, row.completed) == (1, 62.5, 2, 2)


def test_every_draw_weighs_the_same_whatever_its_episode_and_order():
    episodes = completed("++++"), completed("-" * 12, repeats=3), completed("++--" * 2, repeats=2)
    (row, *others) = (only_row(*order) for order in permutations(episodes))
    assert (row.score, row.draws) == (pytest.approx(100 / 3), 24)
    assert others == [row] * 5


def test_a_stopped_runs_draws_join_the_means_of_their_own_tasks():
    row = only_row(completed("+++-"), cancelled("--"))
    assert (row.score, row.completed_mean, row.stopped_draws, row.cancelled) == (50, 75, 2, 1)
    assert row.interval[0] < row.score < row.interval[1]
    assert explain(row) == "Stopped runs gave 2 of its 6 draws. Without them the score is 75.00."


def test_drawing_the_easy_tasks_again_and_again_gains_nothing():
    assert only_row(completed("+---"), *[cancelled("+")] * 9).score == 25


def test_a_providers_failure_is_no_draw():
    row = only_row(completed("++++"), completed("++??"))
    assert (row.score, row.failed, row.draws) == (100, 1, 6)


def test_an_answer_with_no_verdict_counts_as_nothing_until_it_gets_one():
    junk = Script().play("+++").spoil().finish()
    row = only_row(junk)
    assert (row.rank, row.score, row.unjudged_draws, row.completed_mean) == (1, 75, 1, None)
    assert only_row(junk.resume()).score == 75
    assert only_row(junk.play("+").finish()).score == 100


def test_a_call_in_flight_at_a_stop_counts_as_nothing_until_it_lands():
    stopped = Script().play("++").ask(2).cancel()
    assert (only_row(stopped).score, only_row(stopped).unjudged_draws) == (50, 2)
    assert (only_row(stopped.land("+-")).score, only_row(stopped).unjudged_draws) == (75, 0)


def test_a_call_that_a_crash_lost_is_no_draw():
    stopped = Script().play("++").ask(2).cancel().start("worker-2").land()
    assert (only_row(completed("++++"), stopped).score, stopped.state.landing) == (100, False)


def test_a_failed_episode_counts_once_and_resuming_it_hides_nothing():
    assert only_row(completed("++++"), completed("-???")).score == 87.5
    reopened = only_row(completed("++++"), completed("-???").resume())
    assert (reopened.score, reopened.failed, reopened.running) == (87.5, 0, 1)
    again = completed("-???").resume().play("-??").finish().resume().cancel()
    assert only_row(completed("++++"), again).score == 75
    finished = only_row(completed("++++"), completed("-???").resume().play("+++").finish())
    assert (finished.score, finished.attempts, finished.stopped_draws) == (87.5, 2, 0)


def test_cancelling_at_a_programs_first_wrong_case_costs_as_much_as_letting_it_fail():
    suite = Suite(tasks=("o" * 10,), sandboxed=True)
    good = completed("+" * 10, suite)
    assert only_row(good, cancelled("-", suite)).score == only_row(good, completed("-" * 10, suite)).score
    assert only_row(good, cancelled("-", suite).disqualify()).score == 100


def test_under_task_scoring_one_wrong_case_decides_a_draw_and_one_right_case_does_not():
    assert only_row(completed("+++-", PROGRAMS)).score == 50
    rows = [only_row(completed("++++", PROGRAMS), cancelled(mark, PROGRAMS)) for mark in "-+"]
    assert [(row.score, row.unjudged_draws) for row in rows] == [(75, 0), (75, 1)]


def test_a_task_weighs_as_much_as_its_cases_so_one_episode_gives_its_own_score():
    assert only_row(completed("++++-", Suite(tasks=("oooo", "x"), sandboxed=True))).score == 80


def test_an_entry_with_a_task_undrawn_is_listed_with_no_rank_and_no_figures():
    board = standings(cancelled("++-"), Script().play("+++"))
    (row,) = board.unranked
    assert (board.rows, row.attempts, row.running, row.tasks_undrawn) == ([], 2, 1, 1)
    assert (row.rank, row.score, row.interval, row.output_tokens, row.pass_at_k) == (*[None] * 4, {})


def test_seeds_and_settings_that_changed_no_reply_make_one_entry():
    idle = ({"seed": 1}, {"seed": 2}, {"max_tokens": 999}, {"stop": ("zzz",)}, {"context_tokens": 999})
    runs = [completed("+---", settings=GenerationSettings(**each)) for each in idle]
    row = only_row(completed("++++"), *runs)
    assert (row.score, row.attempts, row.variants, row.settings) == (37.5, 6, 1, GenerationSettings())


def test_a_limit_that_cut_a_reply_off_makes_an_entry_of_its_own():
    tight = GenerationSettings(max_tokens=11, seed=7, stop=("zzz",))
    free, cut = standings(completed("++++"), completed("+++-", settings=tight)).rows
    assert (free.attempts, free.cut_off, cut.cut_off, cut.variants) == (1, 0, 1, 2)
    assert only_row(completed("+++-", settings=tight)).settings == GenerationSettings(max_tokens=11)


def test_draws_on_a_board_cannot_be_moved_out_of_their_entry_by_a_later_cut_off():
    bad = completed("--??", settings=GenerationSettings(max_tokens=11)).resume().play("--").finish()
    row = only_row(completed("++++"), bad)
    assert (row.score, row.cut_off) == (50, 1)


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
    assert [len(standings_of(ranking, board).rows) for board in ranking.boards] == [1, 1, 1, 1]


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
    assert (
        [standings_of(whole, each) for each in whole.boards]
        == [standings_of(sealed, each) for each in whole.boards]
        != []
    )


def test_resuming_a_run_whose_answers_landed_late_does_not_take_them_out_of_its_entry():
    def landed(mark):
        script = Script(Suite(tasks=("x",)), settings=GenerationSettings(max_tokens=5)).ask()
        return script.record(decider.expire(script.state, script.state.deadline_us, 60)).land(mark)

    right, wrong = landed("+"), landed("-")
    assert only_row(right, wrong).score == 50
    assert only_row(right, wrong.resume().start().finish()).score == 50


def test_a_run_that_is_cancelled_after_its_last_verdict_keeps_its_tally_private():
    tallies = (Script().play("+-+-").cancel().events[-2], completed("+-+-").events[-2])
    assert [each.private for each in tallies] == [True, False]


@pytest.mark.parametrize("first", [0, 1])
def test_runs_with_the_same_limit_share_an_entry_whichever_of_them_were_cut_off(first):
    tight, runs = GenerationSettings(max_tokens=50), []
    for number in range(first, first + 4):
        script = Script(Suite(tasks=("o",)), settings=tight).ask()
        usage = Usage("length" if number % 2 else "stop")
        runs.append(script.report(events.ModelResponded(0, False, usage)).play("+-"[number % 2]).finish())
    row = only_row(*runs)
    assert (row.score, row.attempts, row.cut_off, row.settings.max_tokens) == (
        50,
        4,
        2,
        50 if first else None,
    )


def test_an_entry_has_no_rank_while_its_regrade_is_stopped_halfway():
    moving = Script(rejudges="ep_9", regrade=events.Regrade("owner")).play("+").ask()
    moving.answer(1)
    moving.record(decider.fail(moving.state, "regrade_stopped", "Stopped."))
    (row,) = standings(completed("++++"), moving).unranked
    assert (row.score, row.regrading, "regrade" in explain(row)) == (None, 1, True)
    assert only_row(completed("++++"), moving.resume().play("+++").finish()).score == 100


def test_force_ends_a_landing_that_no_worker_has_taken_up():
    script = Script().ask()
    script.answer(0)
    assert script.record(events.AttemptReleased(1)).cancel().state.landing
    assert not script.record(decider.cancel(script.state, "runner", force=True)).state.needs_worker
