"""The flag `--harness DIR|NAME`."""

import os
from pathlib import Path

from runstone.cli.client import Client


def harness_from(client: Client, given: str | None) -> str | None:
    """A folder is published first. Returns the name by which an episode asks for the harness."""
    if given is None:
        return None
    # Path.exists raises on a name that is too long.
    has_file = os.path.exists(Path(given, "harness.toml"))  # noqa: PTH110
    if not (has_file or given.startswith((".", "/", "~")) or given.endswith(("/", "harness.toml"))):
        return given
    from runstone.engine.authoring.harness_folder import read_harness

    harness = client.harnesses.publish(read_harness(Path(given)))
    return f"{harness.name}@{harness.version}"
