"""A challenge: instructions, cases, a blueprint and a judge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from runstone.engine.domain.generation import Message

Visibility = Literal["public", "private"]
Scoring = Literal["case", "task"]
SandboxType = Literal["none", "python", "cloud_run", "docker", "local", "e2b", "browser", "api_only"]

PYTHON_SANDBOX_TYPES = frozenset({"python", "cloud_run", "docker", "local"})

Tolerance = Annotated[float, Meta(ge=0)]


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    prompt: str | None = None
    input: str | None = None
    expected: str | None = None
    also_accepted: tuple[str, ...] = ()
    check: str | None = None
    visibility: Visibility = "private"
    choices: tuple[str, ...] = ()
    messages: tuple[Message, ...] = ()
    tags: dict[str, str] = {}


class Blueprint(Struct, frozen=True, forbid_unknown_fields=True):
    sandbox_type: SandboxType = "none"
    timeout_seconds: Annotated[int, Meta(ge=1, le=300)] = 120
    max_io_bytes: Annotated[int, Meta(ge=1, le=32 * 2**20)] = 200_000


class _Judge(Struct, frozen=True, tag_field="type", forbid_unknown_fields=True):
    pass


class ExactJudge(_Judge, frozen=True, tag="exact"):
    extract: str | None = None
    case_sensitive: bool = True


class TokensJudge(_Judge, frozen=True, tag="tokens"):
    case_sensitive: bool = True
    float_absolute_tolerance: Tolerance | None = None
    float_relative_tolerance: Tolerance | None = None


class NumericJudge(_Judge, frozen=True, tag="numeric"):
    extract: str | None = None
    float_absolute_tolerance: Tolerance | None = None
    float_relative_tolerance: Tolerance | None = None


class ContainsJudge(_Judge, frozen=True, tag="contains"):
    case_sensitive: bool = True


class RegexJudge(_Judge, frozen=True, tag="regex"):
    case_sensitive: bool = True


class CheckJudge(_Judge, frozen=True, tag="check"):
    """Under `completes_prompt` a case's prompt is Python source, and the reply's code runs after it."""

    completes_prompt: bool = False


class CheckerJudge(_Judge, frozen=True, tag="checker"):
    """`program` is Python source. It is private: readers other than the owner get it empty."""

    program: str


class Dimension(Struct, frozen=True, forbid_unknown_fields=True):
    """Binary unless it has `levels`, which run from worst to best."""

    name: str
    weight: Annotated[float, Meta(gt=0)] = 1
    description: str = ""
    levels: tuple[str, ...] = ()


class RubricJudge(_Judge, frozen=True, tag="rubric"):
    model: str
    dimensions: tuple[Dimension, ...]
    threshold: Annotated[float, Meta(ge=0, le=100)] = 50


Judge = (
    ExactJudge
    | TokensJudge
    | NumericJudge
    | ContainsJudge
    | RegexJudge
    | CheckJudge
    | CheckerJudge
    | RubricJudge
)


class Definition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Everything in a challenge but its cases."""

    slug: str
    title: str
    instructions: str = ""
    allow_local_execution: bool = False
    scoring: Scoring = "case"
    blueprint: Blueprint = Blueprint()
    judge: Judge

    @property
    def sandboxed(self) -> bool:
        return self.blueprint.sandbox_type != "none"


class Challenge(Definition, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cases: tuple[Case, ...]


def judge_type(judge: Judge) -> str:
    return str(judge.__struct_config__.tag)


def group_into_tasks(challenge: Challenge, *, public_only: bool = False) -> list[list[Case]]:
    """The cases of each model call, in the order that an episode numbers them."""
    cases = [case for case in challenge.cases if not public_only or case.visibility == "public"]
    if not challenge.sandboxed:
        return [[case] for case in cases]
    by_prompt: dict[str, list[Case]] = {}
    for case in cases:
        by_prompt.setdefault(case.prompt or "", []).append(case)
    return list(by_prompt.values())
