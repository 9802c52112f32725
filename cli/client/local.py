"""The server of this machine's home, for a client that was given no address."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import urllib3

from runstone.cli.client.transport import Transport
from runstone.cli.home_server import HomeServer, running_server
from runstone.engine.home import home


class LocalTransport(Transport):
    """It looks before each request, since a server that restarts has a new address and key.

    The first request that finds none starts one, which is kept until this is closed.
    """

    def __init__(self, api_key: str | None) -> None:
        super().__init__("http://127.0.0.1", None)
        self._key, self._home = (api_key or "").strip(), home()
        self._own: Callable[[], HomeServer] | None = None
        self._starting, self._hosting = threading.Lock(), contextlib.ExitStack()

    def send(self, method: str, path: str, *arguments: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        # No key can belong to an installation that has yet to be made.
        server = self._server(creates=(method, path) == ("POST", "/api/challenges") and not self._key)
        self.aim(server.url, self._key or server.key)
        return super().send(method, path, *arguments, **options)

    def close(self) -> None:
        super().close()
        with self._starting:
            self._own = None
            self._hosting.close()

    def _server(self, *, creates: bool) -> HomeServer:
        with self._starting:
            if not self._own:
                if running := running_server(self._home):
                    return running
                from runstone.cli.hosting import own_server

                hosting = own_server(self._home, worker=True, idle=False, creates=creates)
                # In the main thread it would take over the signals of the program that uses the client.
                with ThreadPoolExecutor(1) as aside:
                    self._own = aside.submit(self._hosting.enter_context, hosting).result()
                # Closing needs thread pools, which have shut down by the time that `atexit` runs.
                threading._register_atexit(self.close)  # type: ignore[attr-defined]
            return self._own()
