"""`reward`: a workspace task's tests give a reward of 1. A lower one is a partial score."""

from collections.abc import Iterator
from typing import ClassVar, assert_never

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.verdict import FULL_POINTS, Reward, Verdict
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence

_HOW_TO_WORK = (
    "Do this in the Linux container that the `bash` tool runs commands in. Nobody will answer questions. "
    "When you have finished, reply without calling a tool, and tests will then grade your work."
)
# A harness reads this, so a change of wording changes what is measured.
_HOW_A_HARNESS_WORKS = "Nobody will answer questions. When you have finished, tests will grade your work."
_REMEDY = "The challenge's owner can read their output, mend them and regrade."


def for_a_harness(prompt: str) -> str:
    """A harness has tools of its own, and its own way to finish."""
    return prompt.replace(_HOW_TO_WORK, _HOW_A_HARNESS_WORKS)


class RewardJudge(BaseJudge, frozen=True, tag="reward"):
    version: ClassVar[int] = 2
    partial_scores: ClassVar[bool] = True
    grades_trials: ClassVar[bool] = True

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        if not blueprint.has_workspace:
            yield 'the reward judge grades workspace tasks; set blueprint.sandbox_type = "workspace"'

    def answer_request(self, case: Case) -> str:
        if not (case.workspace and case.workspace.artifacts_chosen):
            return _HOW_TO_WORK
        paths = "\n".join(f"- {artifact.path}" for artifact in case.workspace.artifacts)
        return (
            f"{_HOW_TO_WORK} They run in a fresh container, which gets only these paths from yours:\n{paths}"
        )

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        if evidence.candidate.reward is None:
            raise InvalidJudgment("The answer is not that of a graded trial.")
        return verdict_on(evidence.candidate.reward)


def verdict_on(reward: Reward) -> Verdict:
    """Raises InvalidJudgment. No word of the tests' is repeated, since they are private in every task."""
    if (value := reward.value) is not None:
        if not 0 <= value <= 1:
            raise InvalidJudgment(f"The tests gave a reward that is not from 0 to 1. {_REMEDY}")
        points = FULL_POINTS if value == 1 else min(round(value * FULL_POINTS), FULL_POINTS - 1)
        shown = f"{points / FULL_POINTS:g}"
        reason = f"The tests gave a reward of {shown}."
        return Verdict(
            "passed" if value == 1 else "wrong_answer", points, reason, extracted=shown, rule="reward"
        )
    match reward.problem:
        case "timeout":
            return Verdict("timeout", 0, "The tests were still running at their time limit.")
        case "artifacts_too_large":
            return Verdict("output_limit", 0, "The files for the tests are over the limit on their size.")
        case "missing" | None:
            raise InvalidJudgment(f"The tests ended without writing a reward. {_REMEDY}")
        case "unreadable":
            raise InvalidJudgment(f"The tests wrote a reward that is no number from 0 to 1. {_REMEDY}")
        case "tests_not_run":
            raise InvalidJudgment(f"The tests could not be started. {_REMEDY}")
        case _:
            assert_never(reward.problem)
