"""The example challenges, from end to end."""

import contextlib
import logging
import sys
from collections.abc import Sequence

import msgspec

from runstone.cli.client import Client
from runstone.cli.commands.serve import DEFAULT_PORT, announce
from runstone.cli.connection import HomeClient, connect
from runstone.cli.demo.models import MODELS
from runstone.cli.demo.stage import examples, real_stage, scripted_stage
from runstone.cli.demo.tour import tour
from runstone.cli.lifetime import in_thread, wait_for_signal
from runstone.cli.output import AsJson, note, print_json
from runstone.engine.domain.challenge import Challenge
from runstone.engine.logs import configure_logging

SCRIPTED = """\
No --model was given, so the models here are scripts on a loopback endpoint. The log, the sandbox and the
judges are real. The data is kept apart from yours, in a folder that is deleted afterwards."""


def demo(
    *, model: str | None = None, serve: bool = False, port: int = DEFAULT_PORT, as_json: AsJson = False
) -> int:
    """Run the example challenges from end to end.

    Parameters
    ----------
    model
        A real model, such as ollama:llama3.2. Its runs are kept with your other data.
    serve
        Afterwards, serve the pages on the demo's data until Ctrl-C.
    port
        The port for --serve.
    """
    # A real model may have no tools, and an agent's many turns would cost more than a demo should.
    challenges = examples(with_tasks=not model)
    if model and not serve:
        with connect(worker=True, creates=True) as client:
            return _show(client, challenges, model, as_json)
    configure_logging(logging.ERROR)
    with in_thread(real_stage(port) if model else scripted_stage(challenges, port if serve else 0)) as stage:
        # A key that is given belongs to the user's own home, and never to the scripted one.
        client = HomeClient(lambda: stage.server) if model else Client(stage.server.url, stage.server.key)
        with client:
            exit_code = _show(client, challenges, model, as_json)
        if serve:
            with (
                contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout),
                contextlib.suppress(KeyboardInterrupt),
            ):
                print()
                announce(stage.server.url, stage.invitation, as_json=False)
                note(f"Commands reach it with RUNSTONE_HOME={stage.home}. Ctrl-C stops it.")
                wait_for_signal()
        return exit_code


def _show(client: Client, challenges: Sequence[Challenge], model: str | None, as_json: bool) -> int:
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        print(f"The model is {model!r}." if model else SCRIPTED)
        seen = tour(client, challenges, [model] if model else MODELS)
    if as_json:
        print_json({"scripted": model is None, **msgspec.structs.asdict(seen)})
    return (
        0 if seen.rebuilt_the_same and all(episode.status == "completed" for episode in seen.episodes) else 1
    )
