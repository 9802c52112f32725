"""Says what works on a deployment, and how to mend what does not."""

import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from runstone.api.views.status import Deployment
from runstone.cli.client import Client
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.output import AsJson, print_json, print_table
from runstone.engine.domain.availability import Availability
from runstone.engine.errors import Forbidden, InvalidInput, NotFound, Unavailable
from runstone.engine.home import home
from runstone.engine.wording import counted


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def doctor(*, as_json: AsJson = False) -> int:
    """Check the database, the sandbox and the providers."""
    runtime: Availability | None = None
    try:
        with connect(worker=True, idle=True) as client:
            deployment = _status(client)
        checks = list(_checks(deployment, is_served=not isinstance(client, BorrowedClient)))
        runtime = deployment.runtime
    except NotFound as refusal:
        if refusal.code != "NO_INSTALLATION":
            raise
        checks = [Check("installation", "warning", refusal.message)]
        if not os.environ.get("RUNSTONE_DATABASE_URL"):
            try:
                deployment = _trial()
                checks, runtime = [*checks, *_checks(deployment, is_served=False)], deployment.runtime
            except Unavailable as failure:
                checks.append(Check("database", "problem", failure.message))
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


def _trial() -> Deployment:
    from runstone.cli.hosting import scratch_server

    with scratch_server(home()) as server, Client(server.url, server.key) as client:
        return _status(client)


def _status(client: Client) -> Deployment:
    return client.http.get("/api/status", Deployment, {"probe": True})


def _checks(deployment: Deployment, *, is_served: bool) -> Iterator[Check]:
    yield Check("database", "ok", f"{deployment.database}, {counted(deployment.events, 'event')}")
    if not deployment.durable:
        yield Check(
            "durability", "problem", "PostgreSQL has fsync off, so a crash can lose acknowledged events."
        )
    unsigned = deployment.signing_problem
    yield Check("signing", "problem" if unsigned else "ok", unsigned or "The whole log is signed.")
    queue = f"{counted(deployment.running, 'episode')} running, {deployment.queued} queued"
    # With no server, one of the workers is this command's own, which takes nothing.
    if (alive := len(deployment.workers) - (not is_served)) > 0 or is_served:
        yield Check("workers", "ok" if alive else "problem", f"{alive} alive; {queue}")
    else:
        detail = f"No server is running, so each command runs its own episodes; {queue}"
        yield Check("workers", "warning" if deployment.queued else "ok", detail)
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
