"""What is stored under `.runstone/`. A record's JSON is also what `--json` prints."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from runstone.engine.domain.generation import ProviderType
from runstone.engine.domain.ranking.pairing import Pairing

FORMAT = 1

# `lost` is never stored: it is how `running` reads once the recording process has gone.
RecordStatus = Literal["running", "succeeded", "failed", "timeout", "interrupted", "lost"]
Significance = Literal["better", "not-worse"]


class Git(Struct, frozen=True):
    """`revision` is None before the first commit."""

    revision: str | None
    dirty: bool


class CommandRecord(Struct, frozen=True, kw_only=True):
    """One shell command. `git` and `challenge_files` are as they stood when it began."""

    format: int = FORMAT
    id: str
    status: RecordStatus = "running"
    command: str
    exit_code: int | None = None
    signal: str | None = None
    started_at: datetime
    duration_seconds: float | None = None
    timeout_seconds: float
    stdout_log: str
    stderr_log: str
    git: Git | None
    challenge_files: dict[str, str]


class CallSummary(Struct, frozen=True):
    """None is a figure that the provider did not give, or the cost of a model with no price."""

    route: str
    status: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: int


class Run(CommandRecord, frozen=True, kw_only=True):
    """Only a run with a gateway has the fields after `label`, and the last two only once it has ended."""

    label: str | None = None
    model: str | UnsetType = UNSET
    provider_type: ProviderType | UnsetType = UNSET
    replay_of: str | UnsetType | None = UNSET
    gateway_error: str | UnsetType | None = UNSET
    calls: list[CallSummary] | UnsetType = UNSET


class CallTotals(Struct, frozen=True):
    calls: int
    tokens: int | None
    cost_usd: Decimal | None


class RecordedCounts(Struct, frozen=True):
    total: int
    passed: int


class Evaluation(CommandRecord, frozen=True, kw_only=True):
    """`exact_score` is a fraction such as "200/3". Both scores are None without a usable result."""

    run_id: str
    passed: bool = False
    score: Decimal | None = None
    exact_score: str | None = None
    cases: RecordedCounts | None = None
    results_error: str | None = None


class GateSide(Struct, frozen=True):
    run_id: str
    evaluation_id: str
    label: str | None
    passed: bool
    score: Decimal
    git: Git | None
    usage: CallTotals | None = None


class Condition(Struct, frozen=True):
    name: str
    met: bool
    detail: str


class GateRecord(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    created_at: datetime
    passed: bool
    baseline: GateSide
    candidate: GateSide
    delta: Decimal
    min_delta: Decimal
    conditions: list[Condition]
    warnings: list[str]
    cases: Pairing | None
