"""What an episode runs, as its first event stores it."""

from typing import Literal

from msgspec import Struct

from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.judging.judges import JUDGES

RunnerKind = Literal["platform", "own_machine"]


class ChallengeRef(Struct, frozen=True):
    id: str
    slug: str
    owner: str
    version: int
    digest: str
    cases_digest: str


class SkillRef(Struct, frozen=True):
    id: str
    name: str
    version: int
    digest: str


class HarnessRef(Struct, frozen=True):
    id: str
    owner: str
    name: str
    version: int
    digest: str


class Regrade(Struct, frozen=True):
    """Who had the earlier boards regraded."""

    by: str


class Subset(Struct, frozen=True, omit_defaults=True):
    """How many cases it holds. What was asked for is not kept: a tag or an id could be private.

    A rejudging's `listed_in` is the episode whose `created` has the places of the private cases.
    """

    public_cases: int
    private_cases: int
    listed_in: str | None = None


class EpisodeSpec(Struct, frozen=True, omit_defaults=True):
    """What an episode runs, fixed when it is created. `runner` is who calls the model."""

    owner: str
    challenge: ChallengeRef
    model: str
    runner: RunnerKind
    environment: Environment
    judge: str
    scoring: Scoring
    repeats: int
    deadline_seconds: int
    settings: GenerationSettings = GenerationSettings()
    skill: SkillRef | None = None
    rejudges: str | None = None
    max_cost_nanodollars: int | None = None
    # The judge's `in_process` option.
    in_process: bool = False
    # The answer is no program, though there is a runtime: it is for the judge's own code.
    model_only: bool = False
    # Set where `rejudges` is a run on an earlier board, whose draws this episode brings onto its own.
    regrade: Regrade | None = None
    subset: Subset | None = None
    harness: HarnessRef | None = None

    @property
    def has_own_judge(self) -> bool:
        """A plain rejudging is judged as its `created` event's content says, and so is on no board."""
        return self.rejudges is not None and self.regrade is None

    @property
    def is_on_a_board(self) -> bool:
        return not (self.has_own_judge or self.subset)

    @property
    def has_workspace(self) -> bool:
        return self.judge in JUDGES and JUDGES[self.judge].grades_trials

    @property
    def runs_trials(self) -> bool:
        """A harness works in a trial even where all that it leaves is an answer."""
        return self.harness is not None or self.has_workspace

    @property
    def payer(self) -> str:
        return self.regrade.by if self.regrade else self.owner
