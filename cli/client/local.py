"""The server of this machine's home, for a client that was given no address."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import urllib3

from runstone.cli.client.transport import Transport
from runstone.cli.home_server import HomeServer, running_server
from runstone.engine.home import home

# What may make an installation, as the commands that send these do.
_FOUNDING_POSTS = ("/api/challenges", "/api/harnesses", "/api/user/keys", "/api/invitations")


class HomeTransport(Transport, ABC):
    """It looks for the server before each request, since one that restarts has a new address and key."""

    def __init__(self, api_key: str | None) -> None:
        super().__init__("http://127.0.0.1", None)
        self._key = (api_key or "").strip()

    def send(self, method: str, path: str, *arguments: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        server = self._server(founding=method == "POST" and path in _FOUNDING_POSTS)
        self.aim(server.url, self._key or server.key)
        return super().send(method, path, *arguments, **options)

    @abstractmethod
    def _server(self, *, founding: bool) -> HomeServer: ...


class LocalTransport(HomeTransport):
    """The first request that finds no server starts one, which is kept until this is closed."""

    def __init__(self, api_key: str | None) -> None:
        super().__init__(api_key)
        self._home = home()
        self._own: Callable[[], HomeServer] | None = None
        self._starting, self._hosting = threading.Lock(), contextlib.ExitStack()

    def close(self) -> None:
        super().close()
        with self._starting:
            self._own = None
            self._hosting.close()

    def _server(self, *, founding: bool) -> HomeServer:
        with self._starting:
            if not self._own:
                if running := running_server(self._home):
                    return running
                from runstone.cli.hosting import own_server

                # No key can belong to an installation that has yet to be made.
                hosting = own_server(self._home, worker=True, idle=False, creates=founding and not self._key)
                # In the main thread it would take over the signals of the program that uses the client.
                with ThreadPoolExecutor(1) as aside:
                    self._own = aside.submit(self._hosting.enter_context, hosting).result()
                # Closing needs thread pools, which have shut down by the time that `atexit` runs.
                threading._register_atexit(self.close)  # type: ignore[attr-defined]
            return self._own()
