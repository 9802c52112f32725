"""Episodes, and the calls that start and stop them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from runstone.api.views.common import Request
from runstone.engine.domain.case import ExecutionMode
from runstone.engine.domain.challenge import Judge, Scoring
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.episode.causes import Cause, Holdup
from runstone.engine.domain.episode.layout import MAX_REPEATS
from runstone.engine.domain.episode.lifecycle import OPEN_STATUSES, EpisodeStatus
from runstone.engine.domain.episode.provenance import EvaluationScope, ProvenanceLevel
from runstone.engine.domain.events import ChallengeRef, HarnessRef, SkillRef
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.tags import ByTag
from runstone.engine.errors import InvalidInput

Dollars = Annotated[float, Meta(ge=0.000001, le=10**9)]
SomeTexts = Annotated[tuple[str, ...], Meta(min_length=1)]
CaseLimit = Annotated[int, Meta(ge=1, le=10**9)]
WantedTags = Annotated[dict[str, str | SomeTexts], Meta(min_length=1, max_length=50)]


class SkillText(Request, frozen=True):
    name: str
    instructions: str


class NewEpisode(Request, frozen=True):
    """`skill` is NAME, NAME@VERSION or OWNER/NAME, or a skill to publish first.
    `harness` names a published harness in the same way.

    `max_cost_usd` stops the episode, resumably, once it has cost that much. The default
    `challenge_version` is the latest.

    `cases` (ids), `tags`, `failed_in` (an episode) and `limit` make a subset: the first `limit` cases that
    meet the other three. A tag may have one value, or a list of which any will do.
    """

    challenge: str
    model: str
    skill: str | SkillText | None = None
    settings: GenerationSettings | None = None
    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 1
    deadline_seconds: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    max_cost_usd: Dollars | None = None
    challenge_version: Annotated[int, Meta(ge=1)] | None = None
    limit: CaseLimit | None = None
    cases: SomeTexts | None = None
    tags: WantedTags | None = None
    failed_in: str | None = None
    harness: str | None = None


def tags_from(pairs: Iterable[str]) -> dict[str, tuple[str, ...]] | None:
    """A subset's `tags`, from texts such as `subject=law`."""
    tags: dict[str, list[str]] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise InvalidInput(f"Give a tag as NAME=VALUE, not as {name[:100]!r}.")
        tags.setdefault(name, []).append(value)
    return {name: tuple(values) for name, values in tags.items()} or None


class Cancellation(Request, frozen=True):
    force: bool = False


class Resumption(Request, frozen=True):
    """`max_cost_usd` is a new cap on all that the episode costs, what it has spent included."""

    max_cost_usd: Dollars | None = None


class Rejudging(Request, frozen=True):
    """With no `judge`, that of the challenge's latest version. `judge_model` replaces a rubric's model."""

    judge: Judge | None = None
    judge_model: str | None = None


class Disqualification(Request, frozen=True):
    reason: Annotated[str, Meta(min_length=1, max_length=2_000)]


class Counts(Struct, frozen=True):
    total: int
    passed: int
    failed: int
    unscored: int


class Spent(Struct, frozen=True):
    """`cost_usd` is null unless the operator gave the model's prices."""

    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Grounds(Struct, frozen=True):
    """What the provenance label rests on. `answered_by` is the model that the provider named."""

    platform_answers: int
    reported_answers: int
    answered_by: list[str]
    workers: list[str]


class Episode(Struct, frozen=True, kw_only=True):
    """`outcomes` counts the scored steps by verdict. `settled` counts the steps that are scored or failed.

    `withheld` private steps have verdicts that the reader may not see yet. `counts` has them as unscored.
    A stopped episode is `landing` while its draws in flight are still to be judged for its board.
    `causes` say why steps went unscored, private ones too, and `holdup` what an open episode is waiting for.
    `calls` are those of an agent's finished trials. A harness's totals over private cases are rounded.
    `duration_ms` leaves out the waits to start and to be resumed.
    `by_tag` is empty until the episode ends, and null in a list.
    """

    id: str
    status: EpisodeStatus
    challenge: ChallengeRef
    model: str
    owner: str
    score: float | None
    by_tag: ByTag | None = None
    counts: Counts
    outcomes: dict[str, int]
    withheld: int
    settled: int
    landing: bool
    stop_reason: str | None
    stop_message: str | None
    causes: list[Cause]
    holdup: Holdup | None
    execution_mode: ExecutionMode
    provenance_level: ProvenanceLevel
    provenance: Grounds
    evaluation_scope: EvaluationScope
    environment_version: str
    environment: Environment
    judge: str
    checked_in_process: bool
    scoring: Scoring
    skill: SkillRef | None
    harness: HarnessRef | None
    settings: GenerationSettings
    repeats: int
    rejudges: str | None
    regraded_by: str | None
    disqualified_for: str | None
    usage: Spent | None
    judge_usage: Spent | None
    lost_usage: Spent | None = None
    calls: int | None
    trials_without_calls: int | None
    max_cost_usd: float | None
    events: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    duration_ms: int | None

    @property
    def is_on_a_board(self) -> bool:
        return self.evaluation_scope != "subset" and (self.rejudges is None or self.regraded_by is not None)

    @property
    def shown_status(self) -> str:
        """The regrade of a disqualified run is recorded as cancelled at birth, though nobody cancelled it."""
        never_ran = self.regraded_by is not None and self.started_at is None
        return "disqualified" if never_ran and self.disqualified_for is not None else self.status

    @property
    def has_trials(self) -> bool:
        return self.execution_mode == "agent" or self.harness is not None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES
