"""Serve Runstone's tools to a coding agent."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from threading import Lock, Thread

from runstone.cli.client import Client
from runstone.cli.connection import HomeClient
from runstone.cli.home_server import HomeServer, running_server
from runstone.cli.lifetime import result_of, stopping_within
from runstone.cli.mcp.server import build_server
from runstone.cli.output import AsJson
from runstone.engine.home import home


def mcp(*, as_json: AsJson = False) -> None:
    """Stdout holds the protocol's JSON alone, with or without --json."""
    with stopping_within(1), _lasting_client() as client:
        server, ended = build_server(client), Future[None]()

        def serve() -> None:
            try:
                server.run("stdio")
                ended.set_result(None)
            except Exception as error:
                ended.set_exception(error)

        # The SDK cannot cancel its read of stdin. In this thread, a signal would wait for the next line.
        Thread(target=serve, daemon=True).start()
        result_of(ended)


@contextlib.contextmanager
def _lasting_client() -> Iterator[Client]:
    """An agent's session outlasts servers. The first call that finds none starts one, which is then kept."""
    own: Callable[[], HomeServer] | None = None
    starting = Lock()

    def find() -> HomeServer:
        nonlocal own
        with starting:
            if not own and (running := running_server(home())):
                return running
            from runstone.cli.hosting import own_server

            own = own or stack.enter_context(own_server(home(), worker=True, idle=False, creates=False))
        return own()

    with contextlib.ExitStack() as stack:
        yield stack.enter_context(Client() if os.environ.get("RUNSTONE_URL") else HomeClient(find))
