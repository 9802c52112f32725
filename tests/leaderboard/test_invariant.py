"""Users who do all that they can to their own runs never get above what judging every answer gives."""

from collections import defaultdict
from fractions import Fraction
from random import Random

import pytest

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import PENDING, STARTED
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.v2 import Ranking
from runstone.engine.domain.verdict import FULL_POINTS
from tests.support.histories import Script, Suite

SUITES = (
    Suite(tasks=("o", "x", "x")),
    Suite(tasks=("oxx", "x"), judge="tokens", sandboxed=True),
    Suite(tasks=("ox", "xx"), scoring="task", judge="checker", sandboxed=True),
    Suite(tasks=("o", "x"), judge="rubric"),
)


class Run:
    """`truth` holds what judging each step would give, decided when its call is sent."""

    def __init__(self, rng, suite, **spec):
        self.rng, self.script, self.truth, self.junk = rng, Script(suite, **spec), {}, set()
        self.state, self.fed, self.on_board = self.script.state, 0, {}

    def work(self):
        """One move of an honest worker."""
        state, script = self.state, self.script
        if not state.attempt_is_live:
            script.start()
        begun = [step for step, phase in enumerate(state.phases) if phase == STARTED]
        if state.is_open and PENDING in state.phases and (not begun or self.rng.random() < 0.5):
            self._ask(state.layout.draw_of(state.phases.index(PENDING)))
        elif begun:
            self._land(self.rng.choice(begun))
        else:
            script.finish()

    def _ask(self, draw):
        for step in self.state.layout.steps_of(draw):
            if self.state.phases[step] == PENDING:
                self.script.report(events.StepStarted(step, *self.script.cases[step]))
            if step not in self.truth:
                partial = self.state.spec.judge == "rubric"
                self.truth[step] = (
                    self.rng.randrange(FULL_POINTS) if partial else self.rng.choice((0, FULL_POINTS))
                )
                if not self.truth[step] and self.rng.random() < 0.3:
                    self.junk.add(step)

    def _land(self, step):
        if step not in self.junk:
            self.script.settle(step, self.truth[step])
            return
        if not self.state.answered_at[draw := self.state.layout.draw_of(step)]:
            self.script.answer(draw)
        self.script.report(events.StepFailed(step, *self.script.cases[step], "invalid_judgment"))

    def meddle(self):
        """Sees `truth`. Mostly stops a run that is going badly, and resumes only one that would help."""
        state, script = self.state, self.script
        is_good = sum(self.truth.values()) * 2 > len(self.truth) * FULL_POINTS
        if (is_good == state.is_open) and self.rng.random() < 0.8:
            return
        if state.status == "failed" and is_good:
            script.resume()
        elif state.is_open and self.rng.random() < 0.5:
            script.record(decider.fail(state, "deadline", "It is overdue."))
        elif state.is_open:
            script.record(decider.cancel(state, "runner", force=self.rng.random() < 0.3))
            if state.forced and state.attempt_is_live:
                self._land_unjudged()

    def _land_unjudged(self):
        for draw in {self.state.layout.draw_of(step) for step in self.truth}:
            if not self.state.answered_at[draw]:
                self.script.answer(draw)
        self.script.finish()


def judged_in_full(suite, runs):
    """The score if every call sent before its run last ended were judged. None with a task undrawn."""
    by_task = defaultdict(list)
    for run in runs:
        layout = run.state.layout
        for draw in {layout.draw_of(step) for step in run.on_board}:
            points = [run.on_board[step] for step in layout.steps_of(draw)]
            by_task[draw % layout.tasks].append(min(points) if suite.scoring == "task" else sum(points))
    if len(by_task) < len(suite.tasks):
        return None
    units = len(suite.tasks) if suite.scoring == "task" else len("".join(suite.tasks))
    return sum(Fraction(sum(each), len(each)) for each in by_task.values()) / (units * FULL_POINTS)


@pytest.mark.parametrize("seed", range(120))
def test_no_history_gives_an_entry_more_than_judging_its_answers_would(seed):
    rng, suite, ranking, runs, compared = Random(seed), SUITES[seed % len(SUITES)], Ranking(), [], 0

    def feed(number, script, start):
        for event in script.events[start:]:
            ranking.feed(Recorded(0, 0, f"ep_{number}", 0, event))

    def check():
        for number, run in enumerate(runs):
            feed(number, run.script, run.fed)
            if any(isinstance(event, events.Ending) for event in run.script.events[run.fed :]):
                run.on_board = dict(run.truth)
            run.fed = len(run.script.events)
        ((board, entries),) = ranking.entries.items()
        (entry,) = entries
        return ranking.drawn[entry].score(ranking.boards[board]), judged_in_full(suite, runs)

    for _ in range(250):
        if not runs or rng.random() < 0.06:
            settings = GenerationSettings(seed=rng.randrange(99), max_tokens=rng.choice((None, 500, 501)))
            runs.append(Run(rng, suite, repeats=rng.choice((1, 1, 2, 3)), settings=settings))
        run = rng.choice(runs[-4:])
        if rng.random() < 0.15:
            run.meddle()
        elif run.state.needs_worker:
            run.work()
        elif rng.random() < 0.1:
            rejudging = Script(suite, rejudges="ep_0")
            feed(f"again_{rng.random()}", rejudging.play("+" * len(rejudging.cases)).finish(), 0)
        score, ceiling = check()
        assert (score is None) == (ceiling is None)
        if score is not None:
            compared += 1
            assert score <= ceiling
    assert compared

    # And an honest stop costs nothing: once all has landed, only force has lost anything.
    for run in runs:
        while run.state.needs_worker:
            run.work()
    score, ceiling = check()
    assert score == ceiling or any(run.state.forced for run in runs)
