"""Holds a trial's verdict to what comes of running the trial again."""

import contextlib
from typing import TYPE_CHECKING

from runstone.engine.audit.findings import Contradiction, Findings, Missing
from runstone.engine.audit.library import opened
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.trials import ReplayedTrial, ReplayedTrials
from runstone.engine.domain import events
from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.episode.scoring import step_score
from runstone.engine.domain.events.trial import CallResult
from runstone.engine.domain.trial.state import trial_id
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.judges.reward import verdict_on
from runstone.sandbox.workspace.results import Changes

if TYPE_CHECKING:
    from runstone.engine.audit.trial_reruns import TrialReruns


class RunAgain:
    def __init__(self, trials: ReplayedTrials, reruns: "TrialReruns", findings: Findings) -> None:
        self._trials, self._reruns, self._findings = trials, reruns, findings

    async def __call__(
        self, line: EventLine, judged: events.Judged, blueprint: Blueprint, case: Case
    ) -> None:
        """Raises Contradiction."""
        own, about = self._trials.find(trial_id(line.stream, judged.step)), (line.stream, line.position)
        if not (own and own.state.images and case.workspace):
            raise Contradiction("it has no trial of a workspace task")
        try:
            work = self._work_of(own)
        except Missing as missing:
            self._findings.remark(
                *about, f"Case {case.id}: its work is {missing.gap}, and was not run again."
            )
            return
        reward, differed = await self._reruns.run(blueprint, case, own.state.images, work)
        own.commands = []
        self._findings.counts["trials_run_again"] += not isinstance(work, Changes)
        others = f"{differed} of its commands gave another result"
        if reward:
            self._findings.counts["trials_graded_again"] += 1
            found = "has no reward"
            with contextlib.suppress(InvalidJudgment):
                if (verdict := verdict_on(reward)).points == judged.points and verdict.kind == judged.kind:
                    found = ""
                else:
                    found = f"is {verdict.kind} ({step_score(verdict.points):g})"
            if found:
                recorded = f"{judged.kind} ({step_score(judged.points):g})"
                raise Contradiction(f"it is recorded as {recorded}, and run again it {found}; {others}")
        if differed:
            sequel = "the verdict stands" if reward else "its tests are withheld from this reader"
            self._findings.remark(*about, f"Case {case.id}: run again, {others}; {sequel}.")

    def _work_of(self, own: ReplayedTrial) -> list[CallResult] | Changes:
        if own.state.harness_ended_at:
            # A harness's commands are its own affair, so it is the files that it left which are graded again.
            if not own.state.has_all_files:
                raise Missing("left_out")
            return opened(own.files, Changes)
        if (regrades := own.state.opened.regrades) is None:
            if own.gap:
                raise Missing(own.gap)
            return own.commands
        original = self._trials.find(regrades)
        return opened(original.files if original else "private", Changes)
