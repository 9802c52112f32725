"""`runstone.toml`. An unknown key is refused, since a misspelt one would silently change nothing."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from runstone.engine.errors import InvalidInput
from runstone.engine.providers.settings import ProviderSettings, configured_providers
from runstone.sandbox.settings import SandboxSettings
from runstone.sandbox.workspace.settings import WorkspaceSettings

_Count = Annotated[int, Meta(ge=1, le=10**15)]
_Seconds = Annotated[float, Meta(gt=0, le=10**8)]


class Features(Struct, frozen=True, forbid_unknown_fields=True):
    run_protocol: bool = True
    environment_runs: bool = False


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """For each user. A day is the last 24 hours."""

    concurrent_episodes: _Count = 2_000
    episodes_per_day: _Count = 100_000
    tokens_per_day: _Count = 10_000_000_000
    cost_per_day: Annotated[float, Meta(ge=0.000001, le=10**9)] | None = None
    requests_per_second: _Count = 2_000

    @property
    def nanodollars_per_day(self) -> int | None:
        return None if self.cost_per_day is None else round(self.cost_per_day * 1e9)


class EpisodeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    deadline_seconds: Annotated[int, Meta(ge=1, le=10**8)] = 86_400
    claim_seconds: _Seconds = 600
    runner_timeout_seconds: _Seconds = 900


class WorkerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    episodes: Annotated[int, Meta(ge=2, le=10_000)] = 32
    # Trials at once. Unset: four for each core of the Docker engine.
    trials: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    lease_seconds: Annotated[float, Meta(ge=1, le=3_600)] = 8
    drain_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 20


class DatabaseSettings(Struct, frozen=True, forbid_unknown_fields=True):
    connections: Annotated[int, Meta(ge=4, le=1_000)] = 10


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    providers: dict[str, ProviderSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    workspace: WorkspaceSettings = WorkspaceSettings()
    features: Features = Features()
    limits: Limits = Limits()
    episodes: EpisodeSettings = EpisodeSettings()
    worker: WorkerSettings = WorkerSettings()
    database: DatabaseSettings = DatabaseSettings()

    @property
    def has_workspaces(self) -> bool:
        """Switching the sandbox off stops all running of code."""
        return self.sandbox.enabled and self.workspace.enabled


def load_settings(home: Path) -> Settings:
    path = home / "runstone.toml"
    try:
        settings = msgspec.toml.decode(path.read_text("utf-8-sig"), type=Settings)
    except FileNotFoundError:
        settings = Settings()
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    return msgspec.structs.replace(settings, providers=configured_providers(settings.providers, os.environ))
