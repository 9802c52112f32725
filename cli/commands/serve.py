"""The long-running processes."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from cyclopts import Parameter

from runstone.api.listener import listen
from runstone.cli.home_server import advertised
from runstone.cli.hosting import hosted
from runstone.cli.lifetime import in_thread, run_to_end, wait_for_signal
from runstone.cli.output import AsJson, print_json, say
from runstone.engine.accounts import invitations
from runstone.engine.errors import InvalidInput
from runstone.engine.home import home
from runstone.engine.logs import configure_logging
from runstone.engine.node import open_database, open_node, outside_database
from runstone.engine.settings import load_settings
from runstone.engine.worker.worker import run_worker

DEFAULT_PORT = 8420


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    public_url: Annotated[str, Parameter(env_var="RUNSTONE_PUBLIC_URL")] = "",
    no_worker: bool = False,
    as_json: AsJson = False,
) -> None:
    """Serve the API and pages, with a worker.

    Parameters
    ----------
    host
        The address to listen on. Put TLS in front of any but loopback.
    port
        0 picks a free one.
    public_url
        The address that browsers use, if a proxy is in front. One-time links and shown commands use it.
    no_worker
        Leave episodes to `runstone worker` processes.
    """
    if public_url and not public_url.lower().startswith(("https://", "http://")):
        raise InvalidInput(f"The public URL must begin with https:// or http://, and is {public_url!r}.")

    settings, listener = load_settings(home()), listen(host, port)

    @contextlib.asynccontextmanager
    async def serving() -> AsyncIterator[tuple[str, str | None]]:
        hosting = hosted(home(), settings, outside_database(), listener, worker=not no_worker)
        async with hosting as (platform, server):
            platform.public_url = public_url.rstrip("/")
            with advertised(home(), server):
                yield platform.public_url or server.url, await invitations.first_operator(platform.pool)

    configure_logging()
    drain_seconds = 0 if no_worker else settings.worker.drain_seconds
    with contextlib.suppress(KeyboardInterrupt), in_thread(serving(), drain_seconds) as (url, invitation):
        announce(url, invitation, as_json=as_json)
        wait_for_signal()


def announce(url: str, invitation: str | None, *, as_json: bool) -> None:
    link = f"{url}/welcome?token={invitation}" if invitation else None
    if as_json:
        print_json({"url": url, "setup_link": link})
    else:
        say(f"Runstone is serving at {url}")
        if link:
            say(f"Set the operator's password with this one-time link: {link}")
    print(end="", flush=True)


def worker(
    *, metrics_host: str = "127.0.0.1", metrics_port: int | None = None, as_json: AsJson = False
) -> None:
    """Run episodes from the queue.

    Parameters
    ----------
    metrics_host
        The address that metrics are served on.
    metrics_port
        Serve this worker's Prometheus metrics on this port, with no key.
    """
    settings = load_settings(home())

    @contextlib.asynccontextmanager
    async def working() -> AsyncIterator[str]:
        async with open_node(home(), settings, outside_database()) as node, run_worker(node) as running:
            yield running.id

    if metrics_port is not None:
        from prometheus_client import start_http_server

        listen(metrics_host, metrics_port).close()
        start_http_server(metrics_port, metrics_host)
    configure_logging()
    with contextlib.suppress(KeyboardInterrupt), in_thread(working(), settings.worker.drain_seconds) as name:
        if as_json:
            print_json({"worker": name})
        else:
            print(f"Worker {name} is taking episodes.", flush=True)
        wait_for_signal()


def migrate(*, as_json: AsJson = False) -> None:
    """Bring the database up to this release. `serve` and `worker` also do this as they start."""

    async def run() -> None:
        async with open_database(home(), outside_database()):
            pass

    configure_logging()
    run_to_end(run())
    print_json({"status": "migrated"}) if as_json else say("The database is up to date.")
