"""What a command ran against: the Git revision and the challenge's files."""

import subprocess
from hashlib import file_digest
from pathlib import Path

from runstone.cli.records.formats import Git

BRIEF = Path("CHALLENGE.md")
MANIFEST = Path(".runstone.json")
EXAMPLES = Path("eval/examples.json")

_REVISION_LINE = b"# branch.oid "


def hash_challenge_files() -> dict[str, str]:
    hashes = {}
    for path in filter(Path.is_file, (BRIEF, MANIFEST, EXAMPLES)):
        with path.open("rb") as file:
            hashes[str(path)] = "sha256:" + file_digest(file, "sha256").hexdigest()
    return hashes


def git_state() -> Git | None:
    """None outside a repository, or without Git. Untracked files make a tree dirty; ignored ones do not."""
    # Without --no-optional-locks, status takes the index lock, which could fail a parallel harness's commit.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"]
    try:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    lines = status.stdout.splitlines()
    revision = next(line for line in lines if line.startswith(_REVISION_LINE)).removeprefix(_REVISION_LINE)
    return Git(
        revision=None if revision == b"(initial)" else revision.decode(),
        dirty=any(not line.startswith(b"#") for line in lines),
    )
