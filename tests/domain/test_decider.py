"""Given what has happened to an episode, when something is decided, then this follows."""

from fractions import Fraction
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS, Superseded
from runstone.engine.domain.episode import decider, rules, scoring
from runstone.engine.domain.episode.state import evolve
from runstone.engine.domain.generation import Usage
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import WrongState
from tests.support.histories import ENDINGS, START_US, SUITES, Script, Suite, episode

SECOND = 1_000_000
TWO_TASKS = Suite(tasks=("oxx", "ox"), scoring="task", sandboxed=True)


def answered(suite=SUITES[0]):
    """Step 0 has begun, and its answer is version 4."""
    script = Script(suite).start().report(events.StepStarted(0, "t0c0", False))
    return script.report(events.ModelResponded(0, False, Usage()))


def verdict(points=FULL_POINTS):
    return events.Judged(0, "t0c0", False, "passed", points)


def refused(script, event, why=None):
    with pytest.raises(WrongState, match=why):
        rules.admit(script.state, event)


def claim(script, at=START_US):
    """Returns the answer that the claim invites."""
    claimed = decider.claim(script.state, at, 10 * SECOND)
    return events.ModelResponded(claimed.draw, False, Usage(), claim=script.record(claimed).state.version)


class TestAttempts:
    def test_a_takeover_fences_off_the_earlier_worker(self):
        state = answered().start("worker-2").state
        for decide in (
            lambda: decider.report(state, 1, verdict()),
            lambda: decider.finish(state, 1),
            lambda: decider.give_up(state, 1, "provider_failure", "No credit."),
            lambda: rules.admit(state, events.AttemptReleased(1)),
        ):
            with pytest.raises(Superseded):
                decide()

    def test_a_takeover_judges_the_answer_that_is_on_record(self):
        script = answered().start("worker-2")
        refused(script, events.ModelResponded(0, False, Usage()), "not waiting")
        assert script.report(verdict()).events[-1].answered_at == 4

    def test_a_stopped_episode_lets_its_worker_land_what_is_in_flight_and_no_more(self):
        script = answered()
        script.record(decider.expire(script.state, script.state.deadline_us, 60)).report(verdict())
        assert (script.state.status, script.state.needs_worker) == ("failed", True)
        assert not script.finish().state.needs_worker
        with pytest.raises(Superseded):
            decider.report(script.resume().state, 1, verdict())

    def test_a_landing_that_keeps_killing_workers_is_given_up(self):
        script = answered().cancel()
        for _ in range(MAX_FRUITLESS_ATTEMPTS + 1):
            assert script.state.needs_worker
            script.start()
        assert (script.state.needs_worker, script.events[-1].tally.unjudged) == (False, 1)

    def test_an_own_machine_run_needs_a_worker_only_while_it_has_answers_to_judge(self):
        script = Script(runner="own_machine")
        answer = claim(script)
        assert not script.state.needs_worker
        assert script.record(answer).start().finish().state.needs_worker
        assert not script.play("+").finish().state.needs_worker

    def test_an_episode_that_keeps_killing_workers_fails(self):
        script = Script()
        for _ in range(MAX_FRUITLESS_ATTEMPTS + 1):
            assert script.state.is_open
            script.start()
        assert script.events[-1].stop_reason == "worker_failure"
        assert script.resume().start().state.status == "running"

    def test_progress_and_orderly_handovers_are_not_held_against_an_episode(self):
        progressing, handed_over = Script(repeats=2), Script()
        for attempt in range(1, MAX_FRUITLESS_ATTEMPTS + 3):
            progressing.start().play("+")
            handed_over.start().record(events.AttemptReleased(attempt))
        assert progressing.state.status == handed_over.state.status == "running"


class TestSteps:
    def test_a_step_has_one_verdict(self):
        script = answered().report(verdict())
        refused(script, script.events[-1])
        refused(script, events.StepFailed(0, "t0c0", False, "JUDGE_INVALID"))
        refused(script, events.StepStarted(0, "t0c0", False))

    def test_a_verdict_cites_the_recorded_answer_and_execution(self):
        script = answered(TWO_TASKS).report(events.SandboxResult(0, False, "completed", 5))
        judged = decider.report(script.state, 1, verdict())
        assert (judged.answered_at, judged.executed_at) == (4, 5)
        refused(script, replace(judged, answered_at=3), "recorded answer")
        refused(script, replace(judged, executed_at=0), "recorded answer")
        refused(script, script.events[-1], "already has a sandbox result")

    def test_there_is_no_verdict_without_an_answer(self):
        refused(Script().start().report(events.StepStarted(0, "t0c0", False)), verdict(), "recorded answer")

    @pytest.mark.parametrize("points", [-1, FULL_POINTS + 1])
    def test_a_score_off_the_scale_is_refused(self, points):
        refused(answered(), replace(verdict(points), answered_at=4), "0 to 100")

    @pytest.mark.parametrize("number", [-1, 4])
    def test_a_step_or_call_outside_the_suite_is_refused(self, number):
        refused(Script().start(), events.StepStarted(number, "t0c0", False))
        refused(Script().start(), events.ModelResponded(number, False, Usage()))

    def test_a_rejudging_copies_its_answers_and_pays_for_none(self):
        rejudging = Script(rejudges="ep_1").start()
        refused(rejudging, events.ModelResponded(0, False, Usage()), "rejudging")
        refused(Script().start(), events.ModelResponded(0, False, Usage(), copied=True), "rejudging")
        totals = rejudging.play("++++").finish().events[-1].totals
        assert (totals.input_tokens, totals.cost_nanodollars) == (0, None)


class TestEndings:
    def test_unscored_steps_fail_the_episode_and_are_not_zeros(self):
        script = Script().play("+-??")
        totals = scoring.totals(script.state)
        refused(script, events.Completed(totals), "unscored")
        assert script.finish().events[-1].stop_reason == "unscored_steps"
        assert (totals.passed, totals.failed, totals.unscored, scoring.mean(totals)) == (
            1,
            1,
            2,
            Fraction(1, 2),
        )

    def test_a_resume_reopens_only_the_unscored_steps(self):
        script = Script().play("+?-?").finish().resume()
        assert (script.state.status, script.unsettled()) == ("queued", [1, 3])
        assert scoring.mean(script.play("++").finish().events[-1].totals) == Fraction(3, 4)

    @pytest.mark.parametrize("ending", ["completed", "cancelled", "failed"])
    def test_an_episode_that_has_ended_takes_no_more_work(self, ending):
        script = episode(Random(0), ending=ending)
        if script.state.landing:
            script.land()
        for event in (script.events[-1], decider.cancel(script.state, "owner", False), verdict()):
            refused(script, event, "^Episode is not running$")
        refused(script, events.AttemptStarted(script.state.attempt + 1, "worker-2"))
        assert decider.start_attempt(script.state, "worker-2") is None
        assert decider.expire(script.state, script.state.deadline_us, 60) is None

    @pytest.mark.parametrize("ending", ["completed", "cancelled", "running", "queued"])
    def test_only_a_failed_episode_resumes(self, ending):
        refused(episode(Random(0), ending=ending), events.Resumed("owner"), ending)

    def test_an_episode_is_disqualified_once_after_it_ends_and_for_good(self):
        refused(Script(), events.Disqualified("operator", "Leaked."))
        script = Script().play("????").finish().disqualify()
        refused(script, script.events[-1], "already")
        refused(script, events.Resumed("owner"), "disqualified")

    def test_an_ending_must_follow_from_the_verdicts(self):
        script = Script().play("+--+")
        honest = decider.finish(script.state, 1)
        inflated = replace(honest.totals, points=4 * FULL_POINTS)
        refused(script, replace(honest, totals=inflated), "follow")
        refused(script, honest, "after its tally")
        tallied = rules.tallied(script.state, landing=False)
        refused(script, replace(tallied, tally=replace(tallied.tally, passes=(0, 1, 1, 0))), "follow")
        refused(script.record(tallied), replace(honest, took_effect=("length",)), "took effect")

    def test_the_deadline_counts_from_the_start_and_again_from_a_resume(self):
        script, due = Script(deadline_seconds=10).start(), START_US + 10 * SECOND
        assert decider.expire(script.state, due - 1, 1) is None
        assert script.record(decider.expire(script.state, due, 1)).events[-1].stop_reason == "deadline"
        evolve(script.state, events.Resumed("owner"), due)
        assert decider.expire(script.state, due + 9 * SECOND, 1) is None

    def test_waits_for_a_worker_do_not_count_against_the_deadline(self):
        state = Script(deadline_seconds=10).state

        def is_overdue_at(second):
            return decider.expire(state, START_US + second * SECOND, 1) is not None

        assert not is_overdue_at(100)
        evolve(state, events.AttemptStarted(1, "first"), START_US + 100 * SECOND)
        evolve(state, events.AttemptReleased(1), START_US + 104 * SECOND)
        assert not is_overdue_at(200)
        evolve(state, events.AttemptStarted(2, "killed"), START_US + 200 * SECOND)
        evolve(state, events.ModelResponded(0, False, Usage()), START_US + 203 * SECOND)
        evolve(state, events.AttemptStarted(3, "last"), START_US + 300 * SECOND)
        assert [is_overdue_at(302), is_overdue_at(303)] == [False, True]

    def test_time_queued_for_places_is_given_back_even_by_an_attempt_that_dies(self):
        state = Script(deadline_seconds=10).state
        evolve(state, events.AttemptStarted(1, "killed"), START_US)
        evolve(state, events.TimeQueued(60_000), START_US + 64 * SECOND)
        evolve(state, events.AttemptStarted(2, "last"), START_US + 100 * SECOND)
        assert state.deadline_us == START_US + 106 * SECOND


class TestClaims:
    def test_each_public_task_is_handed_out_once(self):
        script = Script(runner="own_machine")
        assert [claim(script).draw for _ in range(2)] == [0, 1]
        assert decider.claim(script.state, START_US, SECOND) is None

    def test_an_expired_claim_is_handed_out_again_and_its_answer_refused(self):
        script, later = Script(runner="own_machine"), START_US + 10 * SECOND
        stale = claim(script)
        with pytest.raises(WrongState, match="expired"):
            decider.answer(script.state, stale, later)
        fresh = claim(script, later)
        refused(script, stale, "latest claim")
        assert (fresh.draw, decider.answer(script.state, fresh, later)) == (0, fresh)

    def test_released_claims_are_handed_out_at_once(self):
        script = Script(runner="own_machine")
        claim(script)
        assert claim(script.record(events.ClaimsReleased())).draw == 0

    def test_an_answer_sent_twice_is_recorded_once(self):
        script = Script(runner="own_machine")
        answer = claim(script)
        assert decider.answer(script.record(answer).cancel().state, answer, START_US) is None

    def test_a_platform_run_takes_no_answer_from_outside(self):
        refused(Script(), events.TaskClaimed(0, START_US), "own-machine")
        refused(Script(), events.ModelResponded(0, False, Usage()), "worker")
        refused(Script().start(), events.ModelResponded(0, False, Usage(), claim=2), "worker")

    def test_a_silent_runner_is_lost_only_while_it_owes_answers(self):
        script, later = Script(runner="own_machine"), START_US + 60 * SECOND
        script.record(claim(script))
        assert decider.expire(script.state, later - 1, 60) is None
        assert decider.expire(script.state, later, 60).stop_reason == "lost_connection"
        assert decider.expire(script.record(claim(script)).state, later, 60) is None


class TestScoring:
    @pytest.mark.parametrize(("by", "share"), [("case", Fraction(4, 5)), ("task", Fraction(1, 2))])
    def test_the_score_is_the_mean_over_cases_or_tasks(self, by, share):
        *_, tallied, completed = Script(TWO_TASKS, scoring=by).play("++-++").finish().events
        assert (scoring.mean(completed.totals), tallied.tally.passes) == (share, (0, 1))

    def test_one_wrong_case_decides_a_task_and_one_right_case_does_not(self):
        totals = scoring.totals(Script(TWO_TASKS).play("-??+?").state)
        assert (totals.points, totals.units, totals.unscored) == (0, 1, 3)

    def test_repeats_are_summed_by_task(self):
        tally = Script(repeats=2).play("++--+-+-").finish().events[-2].tally
        assert tally.passes == (2, 1, 1, 0)
        assert tally.points == (2 * FULL_POINTS, FULL_POINTS, FULL_POINTS, 0)

    def test_partial_marks_count_whether_or_not_the_step_passed(self):
        script = Script(Suite(tasks=("o", "o"), judge="rubric")).start().settle(0, 750_000).settle(1, 100_000)
        assert scoring.as_score(scoring.mean(script.finish().events[-1].totals)) == 42.5

    @settings(max_examples=60)
    @given(st.integers(0, 2**32), st.sampled_from(SUITES), st.sampled_from(ENDINGS), st.integers(1, 3))
    def test_totals_equal_a_plain_count_of_the_verdicts(self, seed, suite, ending, repeats):
        script = episode(Random(seed), suite, ending, repeats=repeats)
        verdicts = [event for event in script.events if isinstance(event, events.Judged)]
        totals = scoring.totals(script.state)
        assert totals.passed == sum(judged.kind == "passed" for judged in verdicts)
        assert totals.unscored == len(script.cases) - len(verdicts)
        if suite.scoring == "case":
            assert (totals.points, totals.units) == (sum(judged.points for judged in verdicts), len(verdicts))
