"""Which environment a new episode would run in, or why it cannot run. Everything that says so asks here."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.challenge import PYTHON_SANDBOX_TYPES, SandboxType
from runstone.engine.domain.environment import Environment, current_environment, environments_with
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.profile import Runtime
from runstone.sandbox.workspace.task import Network

Reason = Literal["runtime_disabled", "worker_not_configured", "unsupported_sandbox_type"]

_NO_WORKER = "No worker is running. An operator can start `runstone worker`."
_OTHER_LABELS = {
    "workspace": "Workspace",
    "e2b": "E2B sandbox",
    "browser": "Browser sandbox",
    "api_only": "API-only sandbox",
}


class Availability(Struct, frozen=True):
    available: bool
    label: str
    reason: Reason | None
    message: str


class WorkspaceOffer(Struct, frozen=True):
    """What a worker has for trials, on the Docker engine with that id."""

    engine: str
    places: int
    memory_mb: int
    network: bool


class LiveWorker(Struct, frozen=True):
    """`problem` says why there is no `runtime`, and `workspace_problem` why there are no `workspaces`."""

    id: str
    runtime: Runtime | None
    problem: str | None
    episodes: int
    started_at: datetime
    seen_at: datetime
    workspaces: WorkspaceOffer | None = None
    workspace_problem: str | None = None


def sandbox_label(sandbox_type: SandboxType) -> str:
    if sandbox_type == "none":
        return "Model-only evaluation"
    return "Python sandbox" if sandbox_type in PYTHON_SANDBOX_TYPES else _OTHER_LABELS[sandbox_type]


def availability(
    sandbox_type: SandboxType,
    *,
    enabled: bool,
    workers: Sequence[Runtime | str],
    judge_type: str | None = None,
    bound: Environment | None = None,
    packages: Wheels = (),
) -> tuple[Availability, Environment | None]:
    """For a sandbox challenge. `workers` holds each live worker's runtime or its problem, newest first."""
    label = sandbox_label(sandbox_type)

    def refused(reason: Reason, message: str) -> tuple[Availability, None]:
        return Availability(False, label, reason, message), None

    if sandbox_type not in PYTHON_SANDBOX_TYPES:
        remedy = 'The challenge\'s owner can publish it with sandbox_type = "python".'
        return refused("unsupported_sandbox_type", f"Runstone cannot run the {label} type. {remedy}")
    if not enabled:
        remedy = "An operator can set enabled = true under [sandbox] in runstone.toml."
        return refused("runtime_disabled", f"The sandbox is switched off. {remedy}")
    runtimes = [runtime for runtime in workers if isinstance(runtime, Runtime)]
    if not workers:
        return refused("worker_not_configured", _NO_WORKER)
    if not runtimes:
        message = f"No worker has a working sandbox, which an operator must mend. {workers[0]}"
        return refused("worker_not_configured", message)
    if bound and not (bound.runtime in runtimes and bound in environments_with(bound.runtime)):
        remedy = "An operator can start one that has it, or the challenge's owner can bind another."
        return refused("worker_not_configured", f"No worker has the environment {bound.digest}. {remedy}")
    libraries = "the standard library, the challenge's packages" if packages else "the standard library"
    message = f"Programs run in an isolated sandbox, with {libraries} and no network."
    environment = replace(bound or current_environment(runtimes[0], judge_type), packages=packages)
    return Availability(True, label, None, message), environment


def workspace_availability(network: Network, *, enabled: bool, workers: Sequence[LiveWorker]) -> Availability:
    label, offers = sandbox_label("workspace"), [worker.workspaces for worker in workers if worker.workspaces]

    def refused(reason: Reason, message: str) -> Availability:
        return Availability(False, label, reason, message)

    if not enabled:
        remedy = "An operator can set enabled = true under both [sandbox] and [workspace] in runstone.toml."
        return refused("runtime_disabled", f"Workspaces are switched off. {remedy}")
    if not workers:
        return refused("worker_not_configured", _NO_WORKER)
    if not offers:
        message = "No worker can open a workspace, which needs Docker. An operator must mend that."
        return refused("worker_not_configured", f"{message} {workers[0].workspace_problem or ''}".rstrip())
    if network != "none" and not any(offer.network for offer in offers):
        remedy = "An operator can set network = true under [workspace] in a worker's runstone.toml."
        return refused("runtime_disabled", f"The challenge needs a network, which is switched off. {remedy}")
    reach = {"none": "no network", "grading": "a network for its tests alone", "always": "a network"}[network]
    return Availability(True, label, None, f"Each trial has a container of its own, with {reach}.")
