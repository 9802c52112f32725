"""The two folders that a program can write to, and wiping them."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH101, PTH106, PTH108

import os
import signal
from contextlib import suppress

from runstone.sandbox.python.inside.confinement import become

HOME = "/tmp"
MAIN = f"{HOME}/main.py"
CHECK = f"{HOME}/check.py"
FOLDERS = (HOME, "/dev/shm")
_WIPE_SECONDS = 2


def shape() -> list[tuple[int, int]]:
    """A tmpfs folder's size counts its entries, so this tells an empty one without reading a name."""
    return [(found.st_size, found.st_mode) for found in map(os.stat, FOLDERS)]


def wipe(user: int | None, empty: list[tuple[int, int]]) -> bool:
    """Whether the folders are as they were at the start."""
    with suppress(OSError):
        os.unlink(MAIN)
    if shape() != empty:
        # A file's name can hold a case's data, so names are read only by a process that then ends.
        if (wiper := os.fork()) == 0:
            try:
                signal.alarm(_WIPE_SECONDS)
                become(user)
                for folder in FOLDERS:
                    _empty(folder)
            finally:
                os._exit(0)
        os.waitpid(wiper, 0)
    for folder in FOLDERS:
        os.utime(folder, (0, 0))
    return shape() == empty


def _empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry, 0o700)
            _empty(entry.path)
            os.rmdir(entry)
        else:
            os.unlink(entry)
