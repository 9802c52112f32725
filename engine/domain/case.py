"""A case, and the blueprint of the sandbox that it runs in: what a judge is told of a challenge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from runstone.engine.domain.generation import Message, Tool
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.workspace.task import Network, TaskSetting, TaskTests, WorkspaceTask

Visibility = Literal["public", "private"]
SandboxType = Literal[
    "none", "python", "cloud_run", "docker", "local", "workspace", "e2b", "browser", "api_only"
]

ExecutionMode = Literal["llm_only", "sandbox", "agent"]

CHOICE_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
USUAL_TRIAL_SECONDS = 3600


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
    tools: tuple[Tool, ...] = ()
    tags: dict[str, str] = {}
    workspace: WorkspaceTask | None = None
    # Private even in a public case.
    tests: TaskTests | None = None
    # How far a number may be from the expected one.
    tolerance: float | None = None


class Blueprint(Struct, frozen=True, forbid_unknown_fields=True):
    sandbox_type: SandboxType = "none"
    timeout_seconds: Annotated[int, Meta(ge=1, le=300)] = 120
    max_io_bytes: Annotated[int, Meta(ge=1, le=32 * 2**20)] = 200_000
    # These six are for workspaces, where `timeout_seconds` is the limit of one command.
    max_turns: Annotated[int, Meta(ge=1, le=10_000)] = 100
    # Read and written, summed over a trial's calls.
    max_tokens: Annotated[int, Meta(ge=1, le=10**10)] = 10_000_000
    max_seconds: Annotated[int, Meta(ge=1, le=86_400)] | None = None
    network: Network = "none"
    verifier: Literal["auto", "separate", "task"] = "auto"
    keep_services: tuple[str, ...] = ()
    # For the Python sandbox: the author's requirements, and the files that publishing resolved them to.
    packages: tuple[str, ...] = ()
    wheels: Wheels = ()

    @property
    def sandboxed(self) -> bool:
        """Whether the model's answer is a program, which is run."""
        return self.sandbox_type not in ("none", "workspace")

    @property
    def has_workspace(self) -> bool:
        return self.sandbox_type == "workspace"

    @property
    def execution_mode(self) -> ExecutionMode:
        if self.has_workspace:
            return "agent"
        return "sandbox" if self.sandboxed else "llm_only"

    def trial_seconds(self, task: WorkspaceTask) -> float:
        """The lower of the task's limit and the challenge's, or an hour where neither has one."""
        return min(filter(None, (task.agent_seconds, self.max_seconds)), default=USUAL_TRIAL_SECONDS)

    def assignment(self, case: Case) -> TaskSetting:
        assert case.workspace
        assert case.tests
        keeps_services = case.id in self.keep_services
        return TaskSetting(case.workspace, case.tests, self.network, keeps_services, self.timeout_seconds)


def accepted_by(case: Case) -> tuple[str, ...]:
    return () if case.expected is None else (case.expected, *case.also_accepted)


def lettered(choices: tuple[str, ...]) -> str:
    """As a model sees them."""
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(CHOICE_LETTERS, choices, strict=False))
