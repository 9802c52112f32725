"""Serve Runstone's tools to a coding agent."""

from concurrent.futures import Future
from threading import Thread

from runstone.cli.client import Client
from runstone.cli.lifetime import result_of, stopping_within
from runstone.cli.mcp.server import build_server
from runstone.cli.output import AsJson


def mcp(*, as_json: AsJson = False) -> None:
    """Stdout holds the protocol's JSON alone, with or without --json."""
    with stopping_within(1), Client() as client:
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
