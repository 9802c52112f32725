"""Publishing and listing the harnesses that the platform runs."""

from pathlib import Path

from runstone.api.views.common import Page
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, print_table, say
from runstone.engine.authoring.harness_folder import read_harness


def publish(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Publish a folder with a harness.toml as a new version. An unchanged folder keeps its version."""
    source = read_harness(folder)
    with connect(creates=True) as client:
        harness = client.harnesses.publish(source)
    if as_json:
        print_json(harness)
    else:
        say(f"Published {harness.name}@{harness.version} ({harness.digest}).")
        say(f"Run it with: runstone episode start SLUG --model P:M --harness {harness.name}")


def list_(*, owner: str | None = None, as_json: AsJson = False) -> None:
    """List the latest version of each harness.

    Parameters
    ----------
    owner
        Only this user's.
    """
    with connect() as client:
        harnesses = list(client.harnesses.list(owner=owner))
    if as_json:
        print_json(Page(harnesses, None))
    elif not harnesses:
        say("No harnesses. Publish one with: runstone harness publish DIR")
    else:
        rows = ((each.name, each.version, each.owner, each.digest[:19]) for each in harnesses)
        print_table(["Name", "Version", "Owner", "Digest"], rows)
