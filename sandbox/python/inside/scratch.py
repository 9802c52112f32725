"""The two folders that a program can write to, and wiping them."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH101, PTH106, PTH108, PTH116

import _signal as signal  # type: ignore[import-not-found]
import os
from contextlib import suppress

from runstone.sandbox.python.inside.confinement import become

HOME = "/tmp"
MAIN = f"{HOME}/main.py"
CHECK = f"{HOME}/check.py"
_SHARED = "/dev/shm"
_FOLDERS = (HOME, _SHARED)
_WIPE_SECONDS = 2


def shape() -> tuple[int, ...]:
    """A tmpfs folder's size counts its entries, so this tells an empty one without reading a name."""
    home, shared = os.stat(HOME), os.stat(_SHARED)
    return home.st_size, home.st_mode, shared.st_size, shared.st_mode


def wipe(user: int | None, empty: tuple[int, ...]) -> bool:
    """Whether the folders are as they were at the start."""
    with suppress(OSError):
        os.unlink(MAIN)
    if not (is_empty := shape() == empty):
        # A file's name can hold a case's data, so names are read only by a process that then ends.
        if (wiper := os.fork()) == 0:
            try:
                signal.alarm(_WIPE_SECONDS)
                become(user)
                for folder in _FOLDERS:
                    _empty(folder)
            finally:
                os._exit(0)
        os.waitpid(wiper, 0)
    for folder in _FOLDERS:
        os.utime(folder, (0, 0))
    return is_empty or shape() == empty


def _empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry, 0o700)
            _empty(entry.path)
            os.rmdir(entry)
        else:
            os.unlink(entry)
