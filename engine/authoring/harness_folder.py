"""A harness as its author keeps it: `harness.toml`, beside its files."""

import re
import tomllib
from pathlib import Path

import msgspec

from runstone.engine.authoring.files import read_named_text
from runstone.engine.authoring.tasks.file_trees import FileReader, dockerignore
from runstone.engine.errors import InvalidInput
from runstone.sandbox.harness.source import HarnessSource

HARNESS_FILE = "harness.toml"

# Keys, local records and what tools leave behind, none of which may reach a server or change a digest.
_NEVER_PUBLISHED = re.compile(
    r"(^|/)(\.env(\.[^/]*)?|[^/]+\.env|\.envrc|\.direnv|\.netrc"
    r"|\.git|\.runstone|\.venv|venv|__pycache__|\.\w+_cache|\.DS_Store)(/|$)"
)


def read_harness(given: Path) -> HarnessSource:
    """`given` is the folder, or its harness.toml."""
    folder = (given.parent if given.name == HARNESS_FILE else given).resolve()
    path, ignore_file = folder / HARNESS_FILE, folder / ".dockerignore"
    if not path.is_file():
        raise InvalidInput(f"There is no {HARNESS_FILE} in {given}. It needs a name and a command.")
    try:
        stated = tomllib.loads(read_named_text(path))
        if "files" in stated:
            raise InvalidInput(f"{path}: there is no `files`. Every file in the folder is published.")
        for key in ("command", "install"):
            if isinstance(stated.get(key), str) and not stated[key].strip():
                raise InvalidInput(f"{path}: `{key}` is empty. It must be a shell command.")
        source = msgspec.convert(stated, HarnessSource)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InvalidInput(f"{path}: {error}.") from None
    is_ignored = dockerignore(read_named_text(ignore_file) if ignore_file.is_file() else "")
    files = FileReader().tree(folder, lambda name: bool(_NEVER_PUBLISHED.search(name)) or is_ignored(name))
    return msgspec.structs.replace(source, files=files)
