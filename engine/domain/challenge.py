"""A challenge: instructions, cases, a blueprint and a judge."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from runstone.engine.domain.case import Blueprint as Blueprint
from runstone.engine.domain.case import Case as Case
from runstone.engine.domain.case import SandboxType as SandboxType
from runstone.engine.domain.case import Visibility as Visibility
from runstone.engine.domain.few_shot import FewShot
from runstone.engine.judging.judges import Judge as Judge

Scoring = Literal["case", "task"]

PYTHON_SANDBOX_TYPES = frozenset({"python", "cloud_run", "docker", "local"})


class Definition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Everything in a challenge but its cases."""

    slug: str
    title: str
    instructions: str = ""
    allow_local_execution: bool = False
    scoring: Scoring = "case"
    blueprint: Blueprint = Blueprint()
    judge: Judge
    few_shot: FewShot | None = None
    # The tags by whose values anyone may see scores of private cases.
    public_tags: tuple[str, ...] = ()

    @property
    def sandboxed(self) -> bool:
        return self.blueprint.sandboxed

    @property
    def needs_runtime(self) -> bool:
        """Whether anything runs in a sandbox: the model's program, or the judge's own."""
        return self.sandboxed or self.judge.runs_code


class Challenge(Definition, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cases: tuple[Case, ...]


def group_into_tasks(challenge: Challenge, *, public_only: bool = False) -> list[list[Case]]:
    """The cases of each model call, in the order that an episode numbers them."""
    cases = [case for case in challenge.cases if not public_only or case.visibility == "public"]
    return sharing_a_program(cases) if challenge.sandboxed else [[case] for case in cases]


def sharing_a_program(cases: Iterable[Case]) -> list[list[Case]]:
    """Cases that ask for a program in the same words are all run on one."""
    by_question: dict[object, list[Case]] = {}
    for case in cases:
        chat = tuple((message.role, message.content) for message in case.messages)
        by_question.setdefault((case.prompt or "", case.choices, chat), []).append(case)
    return list(by_question.values())
