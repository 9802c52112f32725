"""Skills, environments and submissions."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, structs

from runstone.api.views.common import Request
from runstone.api.views.episodes import NewEpisode
from runstone.engine.domain.environment import Environment
from runstone.sandbox.python.profile import Runtime

_Label = Annotated[str, Meta(min_length=1, max_length=200)]
_Version = Annotated[int, Meta(ge=1)]


class Skill(Struct, frozen=True, omit_defaults=True):
    id: str
    owner: str
    name: str
    version: int
    digest: str
    instructions: str | None = None


class NewEnvironment(Request, frozen=True):
    name: str
    description: Annotated[str, Meta(max_length=2_000)] = ""


class NewEnvironmentVersion(Request, frozen=True):
    """With no `runtime`, it freezes what the newest worker has. A `model_only` version has no runtime."""

    runtime: Runtime | None = None
    model_only: bool = False

    def __post_init__(self) -> None:
        if self.runtime and self.model_only:
            raise ValueError("a model_only version has no runtime")
        # It goes into an event's body, which can never be erased.
        for name, value in structs.asdict(self.runtime).items() if self.runtime else ():
            if isinstance(value, str) and not (len(value) <= 200 and value.isprintable()):
                raise ValueError(f"runtime.{name} must be one line of at most 200 characters")
            if isinstance(value, int) and not 0 <= value < 2**32:
                raise ValueError(f"runtime.{name} must be from 0 to {2**32 - 1:,}")


class NewBinding(Request, frozen=True):
    """With no `version`, the latest. `enabled: false` ends the challenge's binding to this environment."""

    challenge: str
    version: _Version | None = None
    enabled: bool = True


class NewEnvironmentRun(NewEpisode, frozen=True, kw_only=True):
    environment: str
    version: _Version | None = None


class EnvironmentVersion(Struct, frozen=True):
    version: int
    digest: str
    environment: Environment
    published_by: str
    published_at: datetime


class BoundChallenge(Struct, frozen=True):
    """`version` is the environment's."""

    challenge: str
    owner: str
    version: int
    bound_by: str


class EnvironmentDefinition(Struct, frozen=True):
    id: str
    name: str
    description: str
    owner: str
    versions: list[EnvironmentVersion]
    bindings: list[BoundChallenge] = []


class NewSubmission(Request, frozen=True):
    url: Annotated[str, Meta(max_length=2_000)]
    title: _Label
    toolchain: _Label | None = None
    challenge: str | None = None


class Submission(Struct, frozen=True):
    """The link and its labels are null once they have been erased."""

    id: str
    owner: str
    challenge: str | None
    url: str | None
    title: str | None
    toolchain: str | None
    created_at: datetime
