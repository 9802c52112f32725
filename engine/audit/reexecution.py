"""Sandboxes on the auditor's machine, as near to the recorded ones as it can make them."""

import contextlib
from functools import partial
from typing import Any

from msgspec.structs import replace

from runstone.engine.audit.trial_reruns import TrialReruns
from runstone.engine.audit.verdicts import Rerun
from runstone.engine.errors import Unavailable
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheels
from runstone.sandbox.python.pool import Sandbox, Session, open_sandbox
from runstone.sandbox.python.profile import Execution, Outcome, Runtime, SandboxFailure, SandboxUnavailable
from runstone.sandbox.settings import SandboxSettings
from runstone.sandbox.workspace.settings import WorkspaceSettings

# An export is someone else's file, so it cannot ask for more than this, unless the auditor's settings do.
CEILINGS = {"memory_mb": 4_096, "processes": 512, "disk_mb": 2_048}
# The same for every replay, so that the next one sweeps up after one that was killed.
INSTALLATION = "audit-replay"


class Sandboxes(contextlib.AsyncExitStack):
    """`differences` says, for each recorded runtime that was needed, how this machine's is unlike it."""

    def __init__(
        self, own: SandboxSettings, workspace: WorkspaceSettings | None = None, *, trusted: bool = False
    ) -> None:
        super().__init__()
        self._own, self._trusted = own, trusted
        self._sandboxes: dict[Runtime, Sandbox] = {}
        self._sessions: dict[str, tuple[Session, contextlib.AsyncExitStack]] = {}
        self.differences: list[str] = []
        self.trials = TrialReruns(workspace or WorkspaceSettings(), INSTALLATION, trusted=trusted)
        self.push_async_exit(self.trials)

    async def __aexit__(self, *details: Any) -> bool | None:
        # Sessions go before their sandboxes.
        for episode in self._sessions:
            self.push_async_callback(self.forget, episode)
        return await super().__aexit__(*details)

    def for_episode(self, episode: str, runtime: Runtime, wheels: Wheels) -> Rerun:
        return partial(self._run, episode, runtime, wheels)

    async def forget(self, episode: str) -> None:
        if episode in self._sessions:
            await self._sessions.pop(episode)[1].aclose()

    async def _run(self, episode: str, runtime: Runtime, wheels: Wheels, execution: Execution) -> Outcome:
        try:
            if runtime not in self._sandboxes:
                self._sandboxes[runtime] = await self._open(runtime)
            if episode not in self._sessions:
                ending = contextlib.AsyncExitStack()
                session = await ending.enter_async_context(self._sandboxes[runtime].session(episode, wheels))
                self._sessions[episode] = session, ending
            return await self._sessions[episode][0].run(execution)
        except (SandboxUnavailable, SandboxFailure, PackagesUnavailable) as problem:
            message = f"The programs cannot be run again on this machine. {problem}"
            raise Unavailable(message, code="SANDBOX_RUNTIME_UNAVAILABLE") from None

    async def _open(self, recorded: Runtime) -> Sandbox:
        limits = {
            name: max(1, min(getattr(recorded, name), max(ceiling, getattr(self._own, name))))
            for name, ceiling in CEILINGS.items()
        }
        nearest = replace(
            self._own, slots=1, container_per_execution=recorded.container_per_execution, **limits
        )
        try:
            same = replace(nearest, backend=recorded.backend, oci_runtime=recorded.oci_runtime)
            sandbox = await self.enter_async_context(open_sandbox(same, INSTALLATION))
        except SandboxUnavailable:
            sandbox = await self.enter_async_context(open_sandbox(nearest, INSTALLATION))
        # The export chose the packages, and bubblewrap's supervisor may be this machine's root.
        sandbox.packages.preloads = self._trusted or sandbox.runtime.backend == "docker"
        self.differences += [
            f"{name} was {getattr(recorded, name)}, and here it is {getattr(sandbox.runtime, name)}"
            for name in Runtime.__struct_fields__
            if getattr(recorded, name) != getattr(sandbox.runtime, name)
        ]
        return sandbox
