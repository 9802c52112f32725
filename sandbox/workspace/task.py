"""A workspace task as it is stored. These shapes may gain fields with defaults, and never change."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

Network = Literal["none", "grading", "always"]
Cheat = Literal["planted_reward", "background_writer", "planted_conftest", "planted_pytest", "rigged_shell"]

TESTS_FOLDER = "/tests"
REWARD_FOLDER = "/logs/verifier"
# Whatever is left here reaches a separate verifier that the task itself asks for.
ARTIFACTS_FOLDER = "/logs/artifacts"
# What a harness is told, and the answer that it leaves.
BRIEF_FOLDER = "/runstone"

_Seconds = Annotated[float, Meta(gt=0, le=10**6)]
_Megabytes = Annotated[int, Meta(ge=1, le=10**9)]


class _Stored(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class TaskFile(_Stored, frozen=True):
    """The content of a link is its target. In a task, `path` is relative."""

    path: str
    content: bytes = b""
    mode: Annotated[int, Meta(ge=0, le=0o7777)] = 0o644
    kind: Literal["file", "folder", "link"] = "file"
    uid: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    gid: Annotated[int, Meta(ge=0, lt=2**32)] = 0


class Healthcheck(_Stored, frozen=True):
    command: str
    interval_seconds: Annotated[float, Meta(ge=0, le=3600)] = 5.0
    timeout_seconds: _Seconds = 30.0
    start_period_seconds: Annotated[float, Meta(ge=0, le=3600)] = 0.0
    start_interval_seconds: Annotated[float, Meta(ge=0, le=3600)] = 5.0
    retries: Annotated[int, Meta(ge=0, le=10_000)] = 3


class Setup(_Stored, frozen=True):
    """What a container is made from.

    With an `image`, `files` go into the workdir. With none, they are built, and include a Dockerfile.
    """

    image: str | None = None
    files: tuple[TaskFile, ...] = ()
    build_seconds: _Seconds = 600.0
    workdir: str | None = None
    variables: dict[str, str] = {}
    cpus: Annotated[float, Meta(ge=0.01, le=10**4)] | None = None
    memory_mb: _Megabytes | None = None
    storage_mb: _Megabytes | None = None
    healthcheck: Healthcheck | None = None


class Artifact(_Stored, frozen=True):
    """A file or folder that reaches a separate verifier. A relative path starts at the workdir."""

    path: str
    exclude: tuple[str, ...] = ()


class WorkspaceTask(_Stored, frozen=True):
    """What the agent is given, so whoever may read the case may read this."""

    setup: Setup
    user: str | None = None
    agent_seconds: _Seconds | None = None
    # The task forbids its agent a network, whatever the challenge allows.
    offline: bool = False
    # Graded in a fresh container that gets only the artifacts.
    separate: bool = False
    artifacts: tuple[Artifact, ...] = ()
    # Runstone, and not the task, chose what reaches the verifier. The agent must then be told.
    artifacts_chosen: bool = False
    # The known cheats that pass it as it is graded. None where nobody has tried them.
    cheats: tuple[Cheat, ...] | None = None


class TaskTests(_Stored, frozen=True):
    """For the challenge's owner and operators alone, even in a public case."""

    # They go to /tests. Empty where the verifier's own image holds them.
    files: tuple[TaskFile, ...] = ()
    seconds: _Seconds = 600.0
    user: str | None = None
    variables: dict[str, str] = {}
    offline: bool = False
    # Of a separate verifier, where it differs from the agent's.
    setup: Setup | None = None


class TaskSetting(Struct, frozen=True):
    """A task, with what its challenge says of it. This is not stored."""

    task: WorkspaceTask
    tests: TaskTests
    network: Network = "none"
    keep_services: bool = False
    command_seconds: float = 120


class TaskImages(Struct, frozen=True, omit_defaults=True):
    """Ids. `verifier` is None where the tests run on the agent's image."""

    agent: str
    verifier: str | None = None


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_graded(path: str, graded: Sequence[str]) -> bool:
    """Whether tests that get the `graded` paths would see this one. Their own folders are emptied first."""
    is_emptied = is_within(path, TESTS_FOLDER) or is_within(path, REWARD_FOLDER)
    return not is_emptied and any(is_within(path, each) for each in graded)
