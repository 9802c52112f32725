"""The deployment that the demo runs on."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from runstone.api.listener import listen
from runstone.cli.connection import may_create
from runstone.cli.demo.models import PROVIDER, ScriptedModels
from runstone.cli.home_server import HomeServer, advertised
from runstone.cli.hosting import hosted
from runstone.cli.output import note
from runstone.engine.accounts import invitations
from runstone.engine.authoring.folder import open_folder
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tasks.findings import as_checked
from runstone.engine.authoring.tryout import try_out
from runstone.engine.domain.challenge import Challenge
from runstone.engine.home import home
from runstone.engine.node import outside_database
from runstone.engine.providers.scripted import scripted_endpoint
from runstone.engine.providers.settings import ProviderSettings
from runstone.engine.settings import Settings, load_settings
from runstone.sandbox.workspace.results import WorkspaceUnavailable

EXAMPLES = ("unit-sums", "shell-chores", "sort-numbers")


class Stage(NamedTuple):
    home: Path
    server: HomeServer
    invitation: str | None


def examples(*, with_tasks: bool) -> list[Challenge]:
    """Workspace tasks are tried as publishing tries them, which settles how each is graded."""
    challenges = []
    for folder in (open_folder(Path(str(files("runstone") / "examples" / name))) for name in EXAMPLES):
        findings, has_tasks = [], folder.challenge.blueprint.has_workspace
        if has_tasks and not with_tasks:
            continue
        if has_tasks:
            note("Trying the example tasks with their solutions and with the known cheats...")
            with contextlib.suppress(WorkspaceUnavailable):
                findings = asyncio.run(try_out(folder, Problems(), empty_too=False)).tasks
        challenges.append(as_checked(folder.challenge, findings))
    return challenges


@contextlib.asynccontextmanager
async def scripted_stage(challenges: Sequence[Challenge], port: int) -> AsyncIterator[Stage]:
    """A home and a database of its own, so that no scripted score can reach a real leaderboard."""
    with tempfile.TemporaryDirectory(prefix="runstone-demo-") as folder:
        async with scripted_endpoint(ScriptedModels(challenges)) as url:
            providers = {PROVIDER: ProviderSettings("openai-compatible", url)}
            own = load_settings(home())
            settings = Settings(providers, sandbox=own.sandbox, workspace=own.workspace)
            async with _stage(Path(folder), settings, None, port) as stage:
                yield stage


def real_stage(port: int) -> contextlib.AbstractAsyncContextManager[Stage]:
    return _stage(home(), load_settings(home()), outside_database(), port, creates=may_create())


@contextlib.asynccontextmanager
async def _stage(
    folder: Path, settings: Settings, database_url: str | None, port: int, *, creates: bool = True
) -> AsyncIterator[Stage]:
    listener = listen("127.0.0.1", port)
    hosting = hosted(folder, settings, database_url, listener, worker=True, takes="its_own", creates=creates)
    async with hosting as (platform, server):
        with advertised(folder, server):
            yield Stage(folder, server, await invitations.first_operator(platform.pool))
