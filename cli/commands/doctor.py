"""Says what works on a deployment, and how to mend what does not."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from runstone.api.views.status import Deployment
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, print_table
from runstone.engine.domain.availability import Availability
from runstone.engine.errors import Forbidden, InvalidInput, Unavailable


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def doctor(*, as_json: AsJson = False) -> int:
    """Check the database, the sandbox and the providers."""
    runtime: Availability | None = None
    try:
        with connect(worker=True, idle=True) as client:
            deployment = client.http.get("/api/status", Deployment, {"probe": True})
        checks, runtime = list(_checks(deployment)), deployment.runtime
    except Forbidden:
        checks = [Check("server", "ok", "It takes your key. The other checks need an operator's.")]
    except Unavailable as refusal:
        checks = [Check("database" if "DATABASE" in refusal.code else "server", "problem", refusal.message)]
    except InvalidInput as refusal:
        checks = [Check("settings", "problem", refusal.message)]
    healthy = all(check.status != "problem" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": checks, "runtime": runtime})
    else:
        print_table(
            ["Check", "Status", "Detail"], [(check.name, check.status, check.detail) for check in checks]
        )
    return 0 if healthy else 1


def _checks(deployment: Deployment) -> Iterator[Check]:
    yield Check("database", "ok", f"{deployment.database}, {deployment.events:,} events")
    if not deployment.durable:
        yield Check(
            "durability", "problem", "PostgreSQL has fsync off, so a crash can lose acknowledged events."
        )
    unsigned = deployment.signing_problem
    yield Check("signing", "problem" if unsigned else "ok", unsigned or "The whole log is signed.")
    queue = (
        f"{len(deployment.workers)} alive; {deployment.running} episodes running, {deployment.queued} queued"
    )
    yield Check("workers", "ok" if deployment.workers else "problem", queue)
    runtime = deployment.runtime
    if found := next(
        (worker.runtime for worker in deployment.workers if worker.runtime and runtime.available), None
    ):
        yield Check(
            "sandbox", "ok", f"{found.backend}, Python {found.python_version}, {found.image_digest[:19]}"
        )
    else:
        switched_off = runtime.reason == "runtime_disabled"
        yield Check(
            "sandbox", "warning" if switched_off else "problem", f"{runtime.reason}: {runtime.message}"
        )
    for provider in deployment.providers or ():
        name = f"provider {provider.name}"
        if provider.problem is None:
            yield Check(name, "ok", provider.type)
        else:
            # Ollama is always on offer, whether or not anyone wants it.
            yield Check(name, "warning" if provider.name == "ollama" else "problem", provider.problem)
