"""The state of a deployment."""

from datetime import datetime

from msgspec import Struct

from runstone.engine.domain.availability import Availability
from runstone.sandbox.profile import Runtime


class Worker(Struct, frozen=True):
    """`problem` says why there is no `runtime`."""

    id: str
    runtime: Runtime | None
    problem: str | None
    episodes: int
    started_at: datetime
    seen_at: datetime


class Provider(Struct, frozen=True):
    name: str
    type: str
    problem: str | None


class Deployment(Struct, frozen=True):
    """`providers` is null unless they were probed. `signing_problem` says why checkpoints are refused."""

    version: str
    database: str
    durable: bool
    signing_problem: str | None
    events: int
    queued: int
    running: int
    runtime: Availability
    workers: list[Worker]
    providers: list[Provider] | None
