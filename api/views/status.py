"""The state of a deployment."""

from msgspec import Struct

from runstone.engine.domain.availability import Availability, LiveWorker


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
    workers: list[LiveWorker]
    providers: list[Provider] | None
