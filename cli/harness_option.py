"""The flag `--harness DIR|NAME`."""

import os
from pathlib import Path

from runstone.cli.client import Client
from runstone.engine.errors import InvalidInput

HERE = Path()


def harness_from(client: Client, given: str, beside: Path = HERE) -> str:
    """The name by which an episode asks for the harness. A folder, found from `beside`, is published first.

    Refuses what could mean either a folder or a published harness, unless the two are the same.
    """
    is_path = given.startswith((".", "/", "~")) or given.endswith(("/", "harness.toml"))
    folder = beside / os.path.expanduser(given)  # noqa: PTH111 (Path's raises on an unknown user)
    # Path.exists raises on a name that is too long.
    if not (is_path or os.path.exists(folder / "harness.toml")):  # noqa: PTH110
        return given
    from runstone.engine.authoring.harness_folder import read_harness
    from runstone.engine.catalog.harnesses import harness_digest
    from runstone.engine.catalog.references import parse_reference

    named = None if is_path else parse_reference(given, client.accounts.identity().user)
    if named and named.version is not None:
        return given
    source = read_harness(folder)
    latest = named and {each.name: each for each in client.harnesses.list(owner=named.owner)}.get(named.name)
    if not latest:
        published = client.harnesses.publish(source)
        return f"{published.name}@{published.version}"
    if latest.digest != harness_digest(source):
        raise InvalidInput(
            f"{given} is both a folder and a published harness, and they differ. "
            f"Name ./{given} for the folder, or {given}@{latest.version} for the published one."
        )
    return f"{given}@{latest.version}"
