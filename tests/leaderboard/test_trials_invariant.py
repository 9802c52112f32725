"""An owner who watches trials as they run, and stops or resumes at will, never lifts an entry by it."""

from collections import defaultdict
from fractions import Fraction
from random import Random

import pytest

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import PENDING, STARTED
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.generation import Usage
from runstone.engine.domain.ranking.v2 import Ranking
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.sandbox.workspace.task import TaskImages
from tests.support.histories import Script, Suite

SUITE = Suite(tasks=("o", "o", "x"), judge="reward")
CITED = events.TrialCitation("00", TaskImages("sha256:00"), "tr_0_0", 1, 0, "finished")


class Run:
    """`truth` holds each begun trial's reward, were it graded. `seen` is `truth` as of the latest ending."""

    def __init__(self, rng):
        self.rng, self.script = rng, Script(SUITE, repeats=rng.choice((1, 2)))
        self.state, self.truth, self.seen, self.fed = self.script.state, {}, {}, 0

    def work(self):
        """One move of an honest worker, whose provider often fails."""
        state, script = self.state, self.script
        if not state.attempt_is_live:
            script.start()
        waiting = [draw for draw, phase in enumerate(state.phases) if phase <= STARTED]
        draws = (
            waiting
            if state.is_open
            else []
            if state.forced
            else [each for each in waiting if each in self.truth]
        )
        if not draws:
            script.finish()
            return
        draw = self.rng.choice(draws)
        case_id, private = script.cases[draw]
        if state.phases[draw] == PENDING:
            script.report(events.StepStarted(draw, case_id, private))
        elif state.is_open and self.rng.random() < 0.2:
            script.report(events.StepFailed(draw, case_id, private, "provider_error"))
        elif draw not in self.truth:
            self.truth[draw] = self.rng.choice((0, FULL_POINTS))
            script.report(events.TrialAdvanced(draw, private, 1, Usage()))
        else:
            script.report(events.ModelResponded(draw, private, Usage(), trial=CITED))
            script.report(
                events.Judged(
                    draw, case_id, private, "passed" if self.truth[draw] else "wrong_answer", self.truth[draw]
                )
            )

    def meddle(self):
        state, is_good = self.state, sum(self.truth.values()) * 2 > len(self.truth) * FULL_POINTS
        if state.status == "failed" and is_good:
            self.script.resume()
        elif state.is_open and not is_good:
            stops = (
                decider.cancel(state, "runner", force=self.rng.random() < 0.3),
                decider.fail(state, "deadline", "It ran out of time."),
                decider.fail(state, "cost_limit", "It reached its cap."),
                decider.fail(state, "interrupted", "Its command was killed."),
            )
            self.script.record(self.rng.choice(stops))


def graded_in_full(runs):
    by_task = defaultdict(list)
    for run in runs:
        for draw, points in run.seen.items():
            by_task[draw % len(SUITE.tasks)].append(points)
    means = [Fraction(sum(each), len(each) * FULL_POINTS) for each in by_task.values()]
    return sum(means) / len(means) if len(means) == len(SUITE.tasks) else None


@pytest.mark.parametrize("seed", range(40))
def test_no_history_gives_an_entry_more_than_grading_every_begun_trial_would(seed):
    rng, ranking, runs, compared = Random(seed), Ranking(), [], 0
    for _ in range(300):
        if not runs or rng.random() < 0.05:
            runs.append(Run(rng))
        run = runs[number := rng.randrange(max(0, len(runs) - 3), len(runs))]
        if rng.random() < 0.1:
            run.meddle()
        elif run.state.needs_worker:
            run.work()
        for event in run.script.events[run.fed :]:
            ranking.feed(Recorded(0, 0, f"ep_{number}", 0, event))
            run.seen = dict(run.truth) if isinstance(event, events.Ending) else run.seen
        run.fed = len(run.script.events)

        ((board, (entry,)),) = ranking.entries.items()
        score, ceiling = ranking.drawn[entry].score(ranking.boards[board]), graded_in_full(runs)
        assert (score is None) == (ceiling is None)
        if score is not None:
            compared += 1
            assert score <= ceiling
    assert compared


def test_an_episode_that_is_stopped_between_attempts_still_lands_its_trials():
    script = Script(SUITE).start().report(events.StepStarted(0, "c0", False))
    script.record(decider.release(script.state, 1)).record(
        decider.cancel(script.state, "runner", force=False)
    )
    assert script.state.needs_worker


def test_a_trial_that_was_paused_before_a_stop_is_still_graded_unless_the_stop_is_forced():
    for force in (False, True):
        script = Script(SUITE).start().report(events.StepStarted(0, "c0", False))
        script.report(events.TrialAdvanced(0, False, 1, Usage())).record(
            decider.cancel(script.state, "runner", force)
        )
        assert script.finish().state.needs_worker is not force
