"""Judges one episode's steps again, by the code that judged them, from the evidence on record."""

import contextlib
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from runstone.engine.audit.findings import Contradiction, Findings, Missing
from runstone.engine.audit.library import Content, Library, content_of, opened
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.subsets import chosen_ids
from runstone.engine.audit.trial_verdicts import RunAgain
from runstone.engine.domain import events
from runstone.engine.domain.challenge import Case, Definition, Judge
from runstone.engine.domain.episode.scoring import step_score
from runstone.engine.domain.episode.state import WRONG, EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, InvalidJudgment
from runstone.engine.judging.instruments import AskRubric
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.profile import Execution, Outcome

Rerun = Callable[[Execution], Awaitable[Outcome]]


class Verdicts:
    """Holds evidence only until the steps that rest on it are scored."""

    def __init__(
        self,
        state: EpisodeState,
        library: Library,
        findings: Findings,
        rerun: Rerun | None,
        again: RunAgain | None,
    ) -> None:
        self._state, self._library, self._findings, self._rerun = state, library, findings, rerun
        self._run_trial_again = again
        self._judge: Content | None = None
        self._created: events.Created | None = None
        self._private_places: bytes | None = None
        self._subset: set[str] | None = None
        self._answers: dict[int, Content] = {}
        self._steps_left: dict[int, int] = {}
        self._evidence: dict[int, dict[type[events.Event], Content]] = {}
        self._last_read: tuple[int, Exchange, Candidate] | None = None
        self._task_size = 0
        self.checker_is_sealed = False

    def keep(self, line: EventLine, event: events.Event) -> None:
        match event:
            case events.Created():
                self._created, content = event, content_of(line, event)
                if event.spec.has_own_judge:
                    self._judge = content
                elif isinstance(content, bytes):
                    self._private_places = content
            case events.ModelResponded():
                steps = self._state.layout.steps_of(event.draw)
                self._answers[event.draw] = content_of(line, event)
                self._steps_left[event.draw] = sum(self._state.phases[step] < WRONG for step in steps)
            case events.SandboxResult() | events.CheckerResult() | events.JudgeResponded():
                self._evidence.setdefault(event.step, {})[type(event)] = content_of(line, event)

    async def check(self, line: EventLine, judged: events.Judged) -> None:
        """Raises Missing or Contradiction."""
        draw = self._state.layout.draw_of(judged.step)
        record = _Record(self._evidence.pop(judged.step, {}), self.checker_is_sealed)
        answer = self._answers.get(draw, "left_out")
        if (left := self._steps_left.pop(draw, 1) - 1) > 0:
            self._steps_left[draw] = left
        else:
            self._answers.pop(draw, None)

        suite = self._library.suite(self._state.spec.challenge)
        case = suite.cases.get(judged.case_id)
        if case is None and (gap := suite.gaps.get(("cases", judged.private))):
            raise Missing(gap)
        if case is None or (case.visibility == "private") != judged.private:
            raise Contradiction("the challenge has no such case")
        if self._created and self._created.spec.subset and self._subset is None:
            private = opened(self._private_places, tuple[int, ...]) if self._private_places else None
            self._subset = chosen_ids(suite.challenge, self._created, private)
        if not self._runs(case):
            raise Contradiction("it is not among the cases that the episode was to run")
        definition: Definition = suite.challenge
        if self._judge is not None:
            definition = replace(definition, judge=opened(self._judge, Judge))
        evaluator = Evaluator(definition, self._state.spec.environment.evaluator)
        exchange, candidate = self._read(draw, answer, evaluator, suite.tasks[case.id])
        if self._judge is None and not exchange.is_to(evaluator.messages([case])):
            raise Contradiction("the recorded prompt is not the one that this case gives")

        verdict, outcome = await _judge(evaluator, case, candidate, record)
        if not _agree(verdict, judged) or (outcome and outcome.status) != judged.sandbox_status:
            raise Contradiction(
                f"it is recorded as {_worded(judged)}, and the evidence gives {_worded(verdict)}"
            )
        self._findings.counts["verdicts_from_judge_replies"] += record.asked_judge
        ran_code = record.gave_output or self._state.spec.has_workspace
        self._findings.counts["verdicts_from_recorded_output"] += ran_code
        if self._run_trial_again:
            await self._run_trial_again(line, judged, definition.blueprint, case)
        has_checker = self._judge is not None or ("checker", True) not in suite.gaps
        # A task's checks say which block is the program, so with one withheld another block might be run.
        knows_task = (
            self._task_size == len(self._state.layout.steps_of(draw)) or not definition.judge.reads_check
        )
        if self._rerun and knows_task and (outcome or (definition.judge.runs_code and has_checker)):
            again = _Rerun(record, self._rerun, outcome, has_checker)
            await self._compare_rerun(line, judged, _judge(evaluator, case, candidate, again), outcome)

    def _runs(self, case: Case) -> bool:
        if self._subset is not None and case.id not in self._subset:
            return False
        return self._state.spec.runner == "platform" or case.visibility == "public"

    def _read(
        self, draw: int, answer: Content, evaluator: Evaluator, task: list[Case]
    ) -> tuple[Exchange, Candidate]:
        # One program serves all of a task's cases, and finding it costs a parse.
        if self._last_read is None or self._last_read[0] != draw:
            exchange = opened(answer, Exchange)
            task = list(filter(self._runs, task))
            self._last_read = (draw, exchange, evaluator.read(exchange.reply, task, exchange.reward))
            self._task_size = len(task)
        return self._last_read[1:]

    async def _compare_rerun(
        self,
        line: EventLine,
        judged: events.Judged,
        judging: Awaitable[tuple[Verdict, Outcome | None]],
        recorded: Outcome | None,
    ) -> None:
        self._findings.counts["programs_run_again"] += 1
        verdict = outcome = None
        with contextlib.suppress(Missing):
            verdict, outcome = await judging
        if verdict and not _agree(verdict, judged):
            raise Contradiction(
                f"it is recorded as {_worded(judged)}, and run again it is {_worded(verdict)}"
            )
        if recorded and (outcome is None or not _same_ending(outcome, recorded)):
            sequel = "the verdict stands" if verdict else "its judge cannot be asked here"
            message = f"Case {judged.case_id}: run again, the program's output differs; {sequel}."
            self._findings.remark(line.stream, line.position, message)


class _Record:
    """Instruments that give back what was recorded. Of a judge's replies, the last one decided."""

    def __init__(self, evidence: dict[type[events.Event], Content], checker_is_sealed: bool) -> None:
        self._evidence, self._checker_is_sealed = evidence, checker_is_sealed
        self.asked_judge = self.gave_output = False

    async def run_program(self, execution: Execution) -> Outcome:
        self.gave_output = True
        return opened(self._of(events.SandboxResult, "no run of the program"), Outcome)

    async def run_checker(self, execution: Execution) -> Outcome:
        if self._checker_is_sealed and events.CheckerResult not in self._evidence:
            raise Missing("private")
        self.gave_output = True
        return opened(self._of(events.CheckerResult, "no run of the checker"), Outcome)

    async def ask_judge(self, ask: AskRubric) -> Reply:
        exchange = opened(self._of(events.JudgeResponded, "no reply of the judge"), Exchange)
        if [message.content for message in ask.request.messages] != [exchange.system, exchange.prompt]:
            raise Contradiction("the judge was not asked what the rubric and the answer give")
        self.asked_judge = True
        return exchange.reply

    def _of(self, kind: type[events.Event], otherwise: str) -> Content:
        if kind not in self._evidence:
            raise Contradiction(f"there is {otherwise} on record")
        return self._evidence[kind]


class _Rerun:
    """Instruments that run programs anew. A judge model's reply stands only for the output that it saw."""

    def __init__(self, record: _Record, rerun: Rerun, recorded: Outcome | None, has_checker: bool) -> None:
        self._record, self._rerun, self._recorded, self._has_checker = record, rerun, recorded, has_checker
        self._changed = False

    async def run_program(self, execution: Execution) -> Outcome:
        outcome = await self._rerun(execution)
        if self._recorded and _same_ending(outcome, self._recorded):
            return self._recorded
        self._changed = True
        return outcome

    async def run_checker(self, execution: Execution) -> Outcome:
        if self._has_checker:
            return await self._rerun(execution)
        self._require_unchanged()
        return await self._record.run_checker(execution)

    async def ask_judge(self, ask: AskRubric) -> Reply:
        self._require_unchanged()
        return await self._record.ask_judge(ask)

    def _require_unchanged(self) -> None:
        if self._changed:
            raise Missing("private")


async def _judge(
    evaluator: Evaluator, case: Case, candidate: Candidate, instruments: _Record | _Rerun
) -> tuple[Verdict, Outcome | None]:
    try:
        return await evaluator.judge(case, candidate, instruments)
    except InvalidJudgment as invalid:
        raise Contradiction(f"the evidence gives no verdict. {invalid}".rstrip(".")) from None


def _agree(verdict: Verdict, judged: events.Judged) -> bool:
    return (verdict.kind, verdict.points) == (judged.kind, judged.points)


def _same_ending(one: Outcome, other: Outcome) -> bool:
    """No judge but a model reads stderr, which often holds addresses and times."""
    return replace(one, duration_ms=0, stderr=b"") == replace(other, duration_ms=0, stderr=b"")


def _worded(verdict: Verdict | events.Judged) -> str:
    return f"{verdict.kind} ({step_score(verdict.points):g})"
