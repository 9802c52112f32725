"""A harness as it is stored. This shape may gain fields with defaults, and never changes."""

from typing import Annotated

from msgspec import Meta, Struct

from runstone.sandbox.workspace.task import TaskFile

HARNESS_FOLDER = "/harness"
MAX_HARNESS_BYTES = 64_000_000
MAX_HARNESS_FILES = 20_000

_Command = Annotated[str, Meta(max_length=20_000, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


class HarnessSource(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`install` runs once, when an image is built. `image` is for challenges that have no workspace."""

    name: str
    command: _Command
    install: _Command | None = None
    image: str | None = None
    files: tuple[TaskFile, ...] = ()
