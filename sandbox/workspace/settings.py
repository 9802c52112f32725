"""The `[workspace]` table of the settings."""

from typing import Annotated

from msgspec import Meta, Struct

from runstone.sandbox.workspace.task import Setup

_USUAL_MEMORY_MB = 2048


class Resources(Struct, frozen=True):
    cpus: float
    memory_mb: int
    storage_mb: int


class WorkspaceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    # Whether a challenge may ask for a network, and the Docker network that it then gets.
    network: bool = False
    docker_network: Annotated[str, Meta(pattern=r"^(?!host$|none$)[\w.-]+$")] = "bridge"
    # Whether builds use the host's network. Otherwise they have none.
    build_network: bool = False
    max_cpus: Annotated[float, Meta(ge=0.01)] = 4
    max_memory_mb: Annotated[int, Meta(ge=16)] = 8192
    max_storage_mb: Annotated[int, Meta(ge=1)] = 20_480
    max_processes: Annotated[int, Meta(ge=32)] = 2048
    # Of the files that go to a separate verifier. They pass through the worker's memory.
    max_artifacts_mb: Annotated[int, Meta(ge=1)] = 128
    # Of a build, a run of the tests, and a container's whole life.
    max_seconds: Annotated[float, Meta(ge=1, le=10**7)] = 86_400

    def resources(self, setup: Setup) -> Resources:
        """The most that a container may use: what its task asks for, within the operator's caps."""
        return Resources(
            min(setup.cpus or self.max_cpus, self.max_cpus),
            min(setup.memory_mb or _USUAL_MEMORY_MB, self.max_memory_mb),
            min(setup.storage_mb or self.max_storage_mb, self.max_storage_mb),
        )
