"""Suite runs: challenges by contenders, with an episode in each cell."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from runstone.api.views.common import Request
from runstone.api.views.episodes import CaseLimit, Dollars, SkillText, SomeTexts, WantedTags
from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.domain.episode.layout import MAX_REPEATS
from runstone.engine.domain.episode.lifecycle import OPEN_STATUSES, EpisodeStatus
from runstone.engine.domain.events import HarnessRef
from runstone.engine.domain.generation import GenerationSettings

MAX_CELLS = 1_000

Label = Annotated[str, Meta(min_length=1, max_length=200)]


class RowOptions(Request, frozen=True, kw_only=True):
    """As when an episode starts. Each is a row's own, or else the suite run's."""

    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] | None = None
    limit: CaseLimit | None = None
    cases: SomeTexts | None = None
    tags: WantedTags | None = None
    failed_in: str | None = None


class SuiteRow(RowOptions, frozen=True):
    """A challenge, and how every contender is to run it. `name` tells two rows of one challenge apart."""

    slug: str
    name: Label | None = None
    version: Annotated[int, Meta(ge=1)] | None = None


class Contender(Request, frozen=True):
    """A column of the table. Its `settings` are laid over the suite run's, and its `skill` replaces that.

    With no `harness` of its own, it becomes a column for each of the suite run's `harnesses`.
    """

    model: str
    name: Label | None = None
    skill: str | SkillText | None = None
    settings: GenerationSettings | None = None
    harness: str | None = None


class NewSuiteRun(RowOptions, frozen=True):
    """`baseline` names the contender, model or harness to compare with. `max_cost_usd` caps all the cells."""

    challenges: Annotated[tuple[str | SuiteRow, ...], Meta(max_length=MAX_CELLS)] = ()
    models: Annotated[tuple[str | Contender, ...], Meta(max_length=MAX_CELLS)] = ()
    harnesses: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    name: Label | None = None
    baseline: str | None = None
    fail_on_regression: bool = False
    skill: str | SkillText | None = None
    settings: GenerationSettings | None = None
    deadline_seconds: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    max_cost_usd: Dollars | None = None


class Contrast(Struct, frozen=True, kw_only=True):
    """A cell minus its baseline, paired by task, in points of score.

    The interval and `p_value` are those of this comparison alone. `significant` goes by `adjusted_p_value`,
    which allows for all of the suite run's comparisons. Where the reader may not see part marks, the
    interval and the p-values would tell of them, and are null.
    """

    mean: float
    low: float | None
    high: float | None
    p_value: float | None
    adjusted_p_value: float | None
    significant: bool

    @property
    def is_regression(self) -> bool:
        return self.significant and self.mean < 0


class Cell(Struct, frozen=True, kw_only=True):
    """`baseline` is the episode that this one is compared with. `cost_usd` includes a judge model's."""

    challenge: str
    model: str
    episode: str
    score: float | None
    row: str
    contender: str
    harness: HarnessRef | None
    version: int
    status: EpisodeStatus
    interval: tuple[float, float] | None
    baseline: str | None
    difference: Contrast | None
    settled: int
    total: int
    cost_usd: float | None
    landing: bool
    disqualified: bool
    stop_reason: str | None
    stop_message: str | None
    holdup: Holdup | None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES


class Gate(Struct, frozen=True):
    """It passes when every cell has a score and none is significantly below its baseline."""

    passed: bool
    comparisons: int
    objections: list[str]


class SuiteRun(Struct, frozen=True, kw_only=True):
    """`gate` is null without a baseline.

    `cost_usd` sums the cells' costs. It is only a lower bound unless `cost_is_whole`: a model may have no
    price, and the cost of an unfinished episode with private cases is for the challenge's keeper.
    """

    id: str
    name: str | None
    owner: str
    status: EpisodeStatus
    baseline: str | None
    fail_on_regression: bool
    gate: Gate | None
    cost_usd: float | None
    cost_is_whole: bool
    max_cost_usd: float | None
    created_at: datetime
    cells: list[Cell]

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    @property
    def is_landing(self) -> bool:
        return any(cell.landing for cell in self.cells)


class SuiteRunEntry(Struct, frozen=True, kw_only=True):
    """`gate_passed` is null unless it was started with `fail_on_regression`, and has ended."""

    id: str
    name: str | None
    owner: str
    status: EpisodeStatus
    gate_passed: bool | None
    rows: list[str]
    contenders: list[str]
    created_at: datetime
