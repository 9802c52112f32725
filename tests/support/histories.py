"""Valid histories from a seed. Every episode event has passed the real decider; there are no blobs.

A history is a list of (stream, event) in log order. `recorded` numbers one, and `append` writes one.
"""

from collections import Counter
from dataclasses import dataclass
from random import Random

from runstone.engine.catalog.assignment import is_private_task
from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Blueprint
from runstone.engine.domain.digests import challenge_id, derived_id, digest_of
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.episode import decider, rules
from runstone.engine.domain.episode.layout import compress
from runstone.engine.domain.episode.state import PENDING, STARTED, UNSCORED, evolve, initial_state
from runstone.engine.domain.events import catalog
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.generation import GenerationSettings, Usage
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.log.appending import Head, NewEvent
from runstone.sandbox.python.profile import Runtime

START_US = 1_700_000_000_000_000
MODEL_ONLY = Environment(None, "1", "1")
SANDBOXED = Environment(Runtime("docker", digest_of("image"), "3.11.2", 512, 64, 64), "1", "1")
USERS = ("owner", "runner", "other")
MODELS = ("lab:small", "lab:large", "ollama:tiny")
SKILL = events.SkillRef(derived_id("sk", "runner", "careful"), "careful", 1, digest_of("Be careful."))
_POINTS = {"+": FULL_POINTS, "-": 0, "?": None}
ENDINGS = ("completed", "failed", "resumed", "cancelled", "deadline", "running", "queued")


@dataclass(frozen=True)
class Suite:
    """A challenge version. Each task is a string with a letter for each case: o is public, x private."""

    slug: str = "sums"
    tasks: tuple[str, ...] = ("o", "o", "x", "x")
    scoring: str = "case"
    judge: str = "exact"
    sandboxed: bool = False
    version: int = 1
    owner: str = "owner"

    @property
    def ref(self):
        digests = digest_of((self.slug, self.version)), digest_of((self.slug, self.tasks))
        return events.ChallengeRef(challenge_id(self.slug), self.slug, self.owner, self.version, *digests)

    @property
    def environment(self):
        return SANDBOXED if self.sandboxed else MODEL_ONLY

    def cases(self, public_only):
        """For each task, its cases as (id, private)."""
        tasks = (
            [(f"t{t}c{c}", mark == "x") for c, mark in enumerate(task) if mark == "o" or not public_only]
            for t, task in enumerate(self.tasks)
        )
        return [task for task in tasks if task]

    def published(self):
        """The stream and the event."""
        return self.ref.id, catalog.ChallengePublished(
            slug=self.slug,
            title=f"The {self.slug} challenge",
            owner=self.owner,
            by=self.owner,
            version=self.version,
            digest=self.ref.digest,
            cases_digest=self.ref.cases_digest,
            parts=(),
            blueprint=Blueprint("python" if self.sandboxed else "none"),
            judge=self.judge,
            scoring=self.scoring,
            allow_local_execution=True,
            cases=len("".join(self.tasks)),
            public_cases="".join(self.tasks).count("o"),
            tasks=len(self.tasks),
        )


SUITES = (
    Suite(),
    Suite(version=2, tasks=("o", "o", "x", "x", "o")),
    Suite("sorting", ("oxx", "ox", "xx"), "task", "checker", sandboxed=True),
    Suite("essays", ("o", "x", "o"), judge="rubric", owner="other"),
)


class Script:
    """Builds one episode, a decision at a time. `spec` overrides fields of the EpisodeSpec."""

    def __init__(self, suite=SUITES[0], **spec):
        defaults = {
            "owner": "runner",
            "challenge": suite.ref,
            "model": MODELS[0],
            "runner": "platform",
            "environment": suite.environment,
            "judge": suite.judge,
            "scoring": suite.scoring,
            "repeats": 1,
            "deadline_seconds": 3600,
        }
        self.suite, self.spec = suite, events.EpisodeSpec(**defaults | spec)
        tasks = suite.cases(public_only=self.spec.runner == "own_machine")
        self.cases = [case for task in tasks for case in task] * self.spec.repeats
        self.events = [events.Created(self.spec, compress(map(len, tasks)))]
        self.state = initial_state(self.events[0], START_US)

    def on(self, stream):
        return [(stream, event) for event in self.events]

    def record(self, event):
        for each in decider.with_tally(self.state, event):
            rules.admit(self.state, each)
            evolve(self.state, each, START_US)
            self.events.append(each)
        return self

    def report(self, result):
        return self.record(decider.report(self.state, self.state.attempt, result))

    def start(self, worker="worker-1"):
        return self.record(
            decider.start_attempt(self.state, worker) or events.AttemptStarted(self.state.attempt + 1, worker)
        )

    def finish(self):
        return self.record(decider.finish(self.state, self.state.attempt))

    def cancel(self):
        return self.record(decider.cancel(self.state, self.spec.owner, False))

    def land(self, marks=""):
        """After a stop, the worker settles what it had begun, and lets go."""
        begun = [step for step, phase in enumerate(self.state.phases) if phase == STARTED]
        for step, mark in zip(begun, marks, strict=False):
            self.settle(step, _POINTS[mark])
        return self.finish()

    def ask(self, draws=1):
        """Sends the next draws' calls, which stay in flight."""
        if not self.state.attempt_is_live:
            self.start()
        for _ in range(draws):
            for step in self.state.layout.steps_of(
                self.state.layout.draw_of(self.state.phases.index(PENDING))
            ):
                self.report(events.StepStarted(step, *self.cases[step]))
        return self

    def spoil(self):
        """The next step gets an answer on which its judge breaks."""
        step = self.ask().unsettled()[0]
        self.answer(self.state.layout.draw_of(step))
        return self.report(events.StepFailed(step, *self.cases[step], "invalid_judgment"))

    def resume(self):
        return self.record(events.Resumed(self.spec.owner))

    def disqualify(self, reason="The answers were leaked."):
        return self.record(events.Disqualified("operator", reason))

    def play(self, marks):
        """Settles the next unsettled steps in order: + passes, - is wrong, ? is left unscored."""
        if not self.state.attempt_is_live:
            self.start()
        for step, mark in zip(self.unsettled(), marks, strict=False):
            self.settle(step, _POINTS[mark])
        return self

    def unsettled(self):
        return [step for step, phase in enumerate(self.state.phases) if phase < UNSCORED]

    def settle(self, step, points):
        """Takes a step to a verdict, or to a failure where `points` is None."""
        case_id, private = self.cases[step]
        draw = self.state.layout.draw_of(step)
        if self.state.phases[step] == PENDING:
            self.report(events.StepStarted(step, case_id, private))
        if points is None:
            if not self.state.answered_at[draw] and not self.state.takes_answers:
                self.report(events.ModelFailed(draw, self._is_private(draw), "PROVIDER_UNAVAILABLE", 30))
            return self.report(events.StepFailed(step, case_id, private, "PROVIDER_UNAVAILABLE"))
        if not self.state.answered_at[draw]:
            self.answer(draw)
        status = "completed" if self.suite.sandboxed else None
        if status and not self.state.executed_at[step]:
            self.report(events.SandboxResult(step, private, status, 5))
        if self.spec.judge == "checker":
            self.report(events.CheckerResult(step, private, "completed", 3))
        if self.spec.judge == "rubric":
            self.report(events.JudgeResponded(step, private, "lab:judge", Usage("stop", "judge", 40, 7, 90)))
        kind = "passed" if points >= FULL_POINTS / 2 else "wrong_answer"
        return self.report(events.Judged(step, case_id, private, kind, points, status))

    def _is_private(self, draw):
        steps = self.state.layout.steps_of(draw)
        return is_private_task(
            [Case("", visibility="private" if self.cases[n][1] else "public") for n in steps]
        )

    def answer(self, draw):
        private = self._is_private(draw)
        if self.state.takes_answers:
            self.record(events.TaskClaimed(draw, START_US + 60_000_000))
            answer = events.ModelResponded(draw, private, Usage(), claim=self.state.version)
            self.record(decider.answer(self.state, answer, START_US))
        else:
            finish = "length" if 10 + draw >= (self.spec.settings.max_tokens or 10**9) + 2 else "stop"
            usage = Usage(finish, self.spec.model.partition(":")[2], 10 + draw, 5, 1_000, latency_ms=20)
            self.report(events.ModelResponded(draw, private, usage, copied=self.spec.rejudges is not None))


def episode(rng, suite=SUITES[0], ending="completed", **spec):
    """A Script with random verdicts in a random order, now and then handed between workers."""
    script = Script(suite, **spec)
    if ending == "queued":
        return script

    def work(steps, failing=()):
        script.start(f"worker-{rng.randrange(3)}")
        for step in steps:
            graded = rng.randrange(FULL_POINTS + 1) if script.spec.judge == "rubric" else None
            points = rng.choice((0, FULL_POINTS, FULL_POINTS)) if graded is None else graded
            script.settle(step, None if step in failing else points)
            if rng.random() < 0.1:
                if rng.random() < 0.5:
                    script.record(events.AttemptReleased(script.state.attempt))
                script.start("worker-3")

    steps = rng.sample(script.unsettled(), len(script.cases))
    if ending in ("failed", "resumed"):
        work(steps, failing=steps[: rng.randint(1, len(steps))])
        script.finish()
        while ending == "resumed" and script.state.status == "failed":
            left = script.resume().unsettled()
            work(left, failing=left[: rng.randrange(2)])
            script.finish()
    elif ending == "completed":
        work(steps)
        script.finish()
    else:
        done = steps[: rng.randrange(len(steps))]
        work(done, failing=done[: rng.randrange(2)])
        if ending == "cancelled":
            script.cancel()
        elif ending == "deadline":
            script.record(decider.expire(script.state, script.state.deadline_us, 60))
        if script.state.landing and rng.random() < 0.7:
            script.land()
    return script


def catalog_history():
    environment = derived_id("env", "strict")
    return [
        *(suite.published() for suite in SUITES),
        (SKILL.id, catalog.SkillPublished("runner", SKILL.name, 1, SKILL.digest)),
        (SKILL.id, catalog.SkillPublished("runner", SKILL.name, 2, digest_of("Be very careful."))),
        (environment, catalog.EnvironmentDefined("owner", "strict", "Small limits.")),
        (environment, catalog.EnvironmentPublished("owner", 1, SANDBOXED)),
        (SUITES[2].ref.id, catalog.EnvironmentBound("owner", "strict", 1, SANDBOXED, True)),
        (derived_id("sub", 1), catalog.Submitted("runner", SUITES[0].ref.id)),
        (derived_id("sub", 2), catalog.Submitted("other", None)),
    ]


def history(seed, episodes=30):
    """The catalog, then overlapping episodes of every kind. Seven or more of them show every ending."""
    rng, log, running, completed = Random(seed), catalog_history(), [], []
    for number in range(episodes):
        stream, suite = derived_id("ep", seed, number), rng.choice(SUITES)
        spec = {
            "owner": rng.choice(USERS),
            "model": rng.choice(MODELS),
            "runner": rng.choice(("platform", "platform", "own_machine")),
            "repeats": rng.choice((1, 1, 2, 3)),
            "skill": rng.choice((None, None, SKILL)),
            "settings": GenerationSettings(
                temperature=rng.choice((None, None, 0.5)), max_tokens=rng.choice((None, None, 11))
            ),
        }
        if completed and rng.random() < 0.15:
            original, suite, spec = rng.choice(completed)
            spec = spec | {"rejudges": original}
            log += _take(rng, running, everything=True)
        ending = ENDINGS[number] if number < len(ENDINGS) else rng.choice(ENDINGS + ("completed",) * 5)
        script = episode(rng, suite, ending, **spec)
        if not script.state.is_open and rng.random() < 0.15:
            script.disqualify()
        if script.state.status == "completed" and "rejudges" not in spec:
            completed.append((stream, suite, spec))
        running.append(script.on(stream))
        log += _take(rng, running)
    return log + _take(rng, running, everything=True)


def _take(rng, running, everything=False):
    taken = []
    while running and (everything or len(running) > 3):
        taken.append(rng.choice(running).pop(0))
        running[:] = filter(None, running)
    return taken


def recorded(history):
    """As the log would number it, a millisecond apart."""
    versions, numbered = Counter(), []
    for position, (stream, event) in enumerate(history):
        versions[stream] += 1
        numbered.append(Recorded(position, START_US + position * 1_000, stream, versions[stream], event))
    return numbered


async def append(log, history):
    """Writes events in order, after whatever their streams already hold."""
    streams = list({stream for stream, _ in history})
    rows = await log.pool.fetch(
        "SELECT DISTINCT ON (stream) stream, version, hash FROM events WHERE stream = ANY($1::text[])"
        " ORDER BY stream, version DESC",
        streams,
    )
    heads = {stream: Head(stream) for stream in streams} | {row[0]: Head(*row) for row in rows}
    async with log.transaction() as connection:
        for stream, event in history:
            heads[stream] = await log.append(heads[stream], [NewEvent(event)], on=connection)
