"""Evaluator versions. All judges draw on one sequence of numbers, and each keeps the one of its last change.

So mending one judge moves no other judge's boards, and version N means every judge as it stood at N.
To mend a released judge, freeze its rules as `v1` does, add the next number here, and give it to the judge.
"""

from runstone.engine.judging import v1
from runstone.engine.judging.judges import JUDGES

# Each evaluator version that this release can run, oldest first, with the verifier that goes with it.
VERIFIERS = {"1": "1", "2": "2"}


def evaluator_version(judge_type: str | None) -> str:
    """That of a judge's newest rules. With no judge, the newest of all."""
    return max(VERIFIERS, key=int) if judge_type is None else str(JUDGES[judge_type].version)


def has_judge(version: str, judge_type: str) -> bool:
    """Whether this release can run that judge as it stood at that version."""
    if version == "1":
        return judge_type in v1.JUDGE_TYPES
    return version in VERIFIERS and judge_type in JUDGES and int(version) >= JUDGES[judge_type].version


def gives_part_marks(judge_type: str) -> bool:
    """Whether a step can score between 0 and 100."""
    return JUDGES[judge_type].partial_scores


def calls_a_model(judge_type: str) -> bool:
    return "model" in JUDGES[judge_type].__struct_fields__
