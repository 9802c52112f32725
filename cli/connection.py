"""The server that a command talks to: RUNSTONE_URL, else one running on this home, else one of its own."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from runstone.cli.client import Client
from runstone.engine.errors import InvalidInput
from runstone.engine.home import home


class HomeServer(msgspec.Struct, frozen=True):
    url: str
    key: str


class BorrowedClient(Client):
    """Its server ends with the command."""


@contextlib.contextmanager
def connect(*, worker: bool = False, idle: bool = False) -> Iterator[Client]:
    """The flags matter only to a server of the command's own. An `idle` worker takes no episodes."""
    if os.environ.get("RUNSTONE_URL"):
        with Client() as client:
            yield client
    elif running := running_server(home()):
        with Client(running.url, running.key) as client:
            yield client
    else:
        from runstone.cli.hosting import own_server

        with (
            own_server(home(), worker=worker, idle=idle) as server,
            BorrowedClient(server.url, server.key) as client,
        ):
            yield client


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
