"""How commands find a server that is running on their home."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from runstone.engine.errors import InvalidInput


class HomeServer(msgspec.Struct, frozen=True):
    url: str
    key: str


def running_server(folder: Path) -> HomeServer | None:
    for path in sorted((folder / "servers").glob("*.json")):
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return msgspec.json.decode(file.read(), type=HomeServer)
            path.unlink()
    return None


@contextlib.contextmanager
def advertised(folder: Path, server: HomeServer) -> Iterator[None]:
    """The file counts only while it is locked, and the kernel frees the lock however the server ends."""
    servers = folder / "servers"
    path = servers / f"{os.urandom(8).hex()}.json"
    unfinished = path.with_suffix(".new")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        servers.mkdir(mode=0o700, exist_ok=True)
        unfinished.touch(0o600, exist_ok=False)
    except OSError as error:
        raise InvalidInput(f"Cannot write to {servers}: {error.strerror}. Set RUNSTONE_HOME.") from None
    with unfinished.open("wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(server))
        unfinished.rename(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
