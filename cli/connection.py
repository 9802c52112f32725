"""The server that a command talks to: RUNSTONE_URL, else one running on this home, else one of its own."""

import contextlib
import os
from collections.abc import Iterator

from runstone.cli.client import Client
from runstone.cli.home_server import running_server
from runstone.engine.home import home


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
