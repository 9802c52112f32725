"""Events of the streams that are not episodes: challenges, skills, harnesses and the rest."""

from typing import Literal

from runstone.engine.domain.challenge import Blueprint, Scoring
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.events import Event, HarnessRef

PartKind = Literal["definition", "checker", "cases", "tests"]

# The stream in which the log records what was done to the log itself.
LOG_STREAM = "log"


class ChallengePartStored(Event, frozen=True, omit_defaults=True):
    """Content: a Definition, a checker's source, or a list of (ordinal, Case) or (ordinal, TaskTests)."""

    kind: PartKind
    private: bool
    by: str | None = None


class ChallengePublished(Event, frozen=True):
    """`parts` are versions in this stream. Digests cover salted commitments, so they reveal no case."""

    slug: str
    title: str
    owner: str
    by: str
    version: int
    digest: str
    cases_digest: str
    parts: tuple[int, ...]
    blueprint: Blueprint
    judge: str
    scoring: Scoring
    allow_local_execution: bool
    cases: int
    public_cases: int
    tasks: int
    in_process: bool = False
    # Whether any case has a tag.
    tagged: bool = False


class ChallengeChecked(Event, frozen=True):
    """The publisher's word that this version passed its own answers on their machine."""

    version: int
    by: str


class EnvironmentBound(Event, frozen=True):
    by: str
    name: str
    version: int
    environment: Environment
    enabled: bool


class SkillPublished(Event, frozen=True):
    """Content: the instructions."""

    owner: str
    name: str
    version: int
    digest: str


class HarnessPublished(Event, frozen=True):
    """Content: the HarnessSource."""

    owner: str
    name: str
    version: int
    digest: str

    def ref(self, stream: str) -> HarnessRef:
        return HarnessRef(stream, self.owner, self.name, self.version, self.digest)


class EnvironmentDefined(Event, frozen=True):
    owner: str
    name: str
    description: str


class EnvironmentPublished(Event, frozen=True):
    by: str
    version: int
    environment: Environment


class Submitted(Event, frozen=True):
    """Content: the link and its title."""

    owner: str
    challenge: str | None


class BlobErased(Event, frozen=True):
    position: int
    by: str
    reason: str
