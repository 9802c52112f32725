"""The server that a command talks to: RUNSTONE_URL, else one running on this home, else one of its own."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import urllib3

from runstone.cli.client import Client
from runstone.cli.client.local import HomeTransport
from runstone.cli.home_server import HomeServer, running_server
from runstone.cli.output import note
from runstone.engine.errors import Refusal, Unavailable
from runstone.engine.home import home

ANSWERS_KEPT_SECONDS = 3_600

_OUTAGES = ("STORAGE_FULL", "DATABASE_UNAVAILABLE", "SERVER_UNREACHABLE")


class HomeClient(Client):
    """`find` gives the server before each request."""

    def __init__(self, find: Callable[[], HomeServer]) -> None:
        self.http = _CommandTransport(find)


class BorrowedClient(HomeClient):
    """Its server ends with the command, so a request waits while that has answers to record."""

    def __init__(self, find: Callable[[], HomeServer]) -> None:
        self.http = _BorrowedTransport(find)


@contextlib.contextmanager
def connect(*, worker: bool = False, idle: bool = False, creates: bool = False) -> Iterator[Client]:
    """The flags matter only to a server of the command's own.

    Its `worker` runs the episodes that the command starts. An `idle` one only tests its sandbox, and they are
    queued. Only a command that `creates` makes an installation where there is none.
    """
    if os.environ.get("RUNSTONE_URL"):
        with Client() as client:
            yield client
    elif running := running_server(folder := home()):
        with HomeClient(lambda: running_server(folder) or running) as client:
            yield client
    else:
        from runstone.cli.hosting import own_server

        hosting = own_server(folder, worker=worker, idle=idle, creates=creates and may_create())
        with hosting as find, BorrowedClient(find) as client:
            yield client


def may_create() -> bool:
    """No key can belong to an installation that has yet to be made."""
    return not _given_key()


def _given_key() -> str:
    return os.environ.get("RUNSTONE_API_KEY", "").strip()


class _CommandTransport(HomeTransport):
    """Says so when it is waiting out an outage."""

    def __init__(self, find: Callable[[], HomeServer]) -> None:
        super().__init__(_given_key())
        self._find = find
        self._outages_met = 0

    def send(self, *arguments: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        try:
            reply = super().send(*arguments, **options)
        except Unavailable as outage:
            self._meet(outage)
            raise
        self._outages_met = 0
        return reply

    def _server(self, *, founding: bool) -> HomeServer:
        return self._find()

    def _meet(self, outage: Unavailable) -> None:
        if outage.code in _OUTAGES:
            self._outages_met += 1
            # A command that gives up at the first says why itself.
            if self._outages_met == 2:
                note(f"Waiting. {outage.message}")


class _BorrowedTransport(_CommandTransport):
    def _server(self, *, founding: bool) -> HomeServer:
        give_up_at = time.monotonic() + ANSWERS_KEPT_SECONDS
        while True:
            try:
                return self._find()
            except Unavailable as outage:
                if time.monotonic() > give_up_at:
                    # Not as Unavailable, which callers would wait out once more.
                    raise Refusal(outage.message, code=outage.code) from None
                self._meet(outage)
            time.sleep(0.5)
