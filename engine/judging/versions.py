"""Evaluator versions. All judges draw on one sequence of numbers, and each keeps the one of its last change.

So mending one judge moves no other judge's boards, and version N means every judge as it stood at N.
"""

# Each evaluator version that this release can run, oldest first, with the verifier that goes with it.
VERIFIERS = {"1": "1"}


def evaluator_version(judge_type: str | None) -> str:
    """That of a judge's newest rules. With no judge, the newest of all."""
    return max(VERIFIERS, key=int)


def has_judge(version: str, judge_type: str) -> bool:
    """Whether this release can run that judge as it stood at that version."""
    return version in VERIFIERS
