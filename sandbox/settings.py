"""The `[sandbox]` table of the settings."""

from typing import Annotated

from msgspec import Meta, Struct

from runstone.sandbox.python.profile import Backend


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    # Unset: Docker where an engine is found, else bubblewrap.
    backend: Backend | None = None
    # Unset: an image made from the host's Python.
    image: Annotated[str, Meta(min_length=1)] | None = None
    memory_mb: Annotated[int, Meta(ge=64)] = 512
    processes: Annotated[int, Meta(ge=8)] = 64
    disk_mb: Annotated[int, Meta(ge=4)] = 64
    # Executions at once. Unset: one for each core.
    slots: Annotated[int, Meta(ge=1, le=1024)] | None = None
    container_per_execution: bool = False
    oci_runtime: Annotated[str, Meta(min_length=1)] | None = None
    # How long an episode keeps a container that has nothing to run.
    idle_seconds: Annotated[float, Meta(gt=0)] = 5.0
