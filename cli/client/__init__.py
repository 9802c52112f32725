"""A typed client of the HTTP API: the one that the commands use."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from runstone.cli.client.local import LocalTransport
from runstone.cli.client.transport import Transport

if TYPE_CHECKING:
    from runstone.cli.client.accounts import Accounts
    from runstone.cli.client.audit import Audit
    from runstone.cli.client.challenges import Challenges
    from runstone.cli.client.diff import Diff
    from runstone.cli.client.episodes import Episodes
    from runstone.cli.client.harnesses import Harnesses
    from runstone.cli.client.leaderboards import Leaderboards
    from runstone.cli.client.projections import Projections
    from runstone.cli.client.runs import Runs
    from runstone.cli.client.submissions import Submissions
    from runstone.cli.client.suites import Suites


class Client:
    """A failed call raises a `runstone.Refusal`, with the server's `code` and `message`."""

    accounts: Accounts
    audit: Audit
    challenges: Challenges
    diff: Diff
    episodes: Episodes
    harnesses: Harnesses
    leaderboards: Leaderboards
    projections: Projections
    runs: Runs
    submissions: Submissions
    suites: Suites

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        """The defaults are RUNSTONE_URL and RUNSTONE_API_KEY.

        With no address it uses this home's server, or starts one until it is closed. With no key either,
        it acts as the operator.
        """
        url, api_key = url or os.environ.get("RUNSTONE_URL"), api_key or os.environ.get("RUNSTONE_API_KEY")
        self.http = Transport(url, api_key) if url else LocalTransport(api_key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Loads a topic on first use, so that a command imports only the shapes that it needs."""
            if name not in Client.__annotations__:
                raise AttributeError(name)
            topic = getattr(import_module(f"{__name__}.{name}"), name.capitalize())(self.http)
            setattr(self, name, topic)
            return topic
