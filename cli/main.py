"""The `runstone` command. Modules load only when their command runs, which keeps start-up short."""

import sys

from cyclopts import App, CycloptsError, Parameter

from runstone import __version__
from runstone.cli.output import print_error
from runstone.engine.errors import Forbidden, InvalidInput, NotFound, Refusal, Unauthenticated

# Each entry is "module:function", and the line that --help shows for it.
COMMANDS = {
    "demo": ("demo:demo", "Run the example challenges from end to end."),
    "serve": ("serve:serve", "Serve the API and pages, with a worker."),
    "worker": ("serve:worker", "Run episodes from the queue."),
    "doctor": ("doctor:doctor", "Check the database, the sandbox and the providers."),
    "keys create": ("keys:create", "Make an API key."),
    "challenge import": ("authoring:import_", "Make a challenge folder from a data set."),
    "challenge check": ("authoring:check", "Report every problem in a challenge folder."),
    "challenge publish": ("challenge:publish", "Publish a folder as a new version."),
    "challenge list": ("challenge:list_", "List the published challenges."),
    "episode start": ("episode:start", "Run a model on a challenge."),
    "episode list": ("episode:list_", "List episodes, newest first."),
    "episode show": ("episode:show", "Show one episode and its steps."),
    "episode cancel": ("episode:cancel", "Stop an episode for good."),
    "leaderboard": ("leaderboard:leaderboard", "Show a challenge's ranking."),
    "projections status": ("projections:status", "Show how far each projection has read."),
    "projections rebuild": ("projections:rebuild", "Rebuild projections from the log."),
    "run": ("harness:run", "Run a harness and record what it did."),
    "evaluate": ("harness:evaluate", "Check a recorded run."),
    "compare": ("harness:compare", "Gate a candidate run against a baseline."),
    "records": ("harness:records", "List the recorded runs and comparisons."),
}
GROUPS = {
    "keys": "Make, list and revoke API keys.",
    "challenge": "Write, publish and list challenges.",
    "episode": "Start, follow and compare runs.",
    "projections": "Inspect and rebuild the read models.",
}
WRONG_CALLS = (InvalidInput, NotFound, Forbidden, Unauthenticated)


def build_app(first_word: str = "") -> App:
    """Builds only the group that `first_word` names, or all of them where it names none."""
    app = App(
        name="runstone",
        help="Run AI evaluations whose scores anyone can recompute.",
        version=__version__,
        default_parameter=Parameter(negative=()),
    )
    wanted = {name: entry for name, entry in COMMANDS.items() if name.split()[0] == first_word}
    for name, (target, summary) in (wanted or COMMANDS).items():
        group, _, leaf = name.rpartition(" ")
        if group and group not in app:
            app.command(App(name=group, help=GROUPS[group], version_flags=()))
        parent = app[group] if group else app
        parent.command(f"runstone.cli.commands.{target}", name=leaf, help=summary, version_flags=())
    return app


def main() -> int:
    arguments = sys.argv[1:]
    try:
        app = build_app(arguments[0] if arguments else "")
        return int(app(arguments, exit_on_error=False, print_error=False, result_action="return_value") or 0)
    except CycloptsError as error:
        print_error(InvalidInput(str(error)), as_json="--json" in arguments)
        return 2
    except Refusal as refusal:
        print_error(refusal, as_json="--json" in arguments)
        return 2 if isinstance(refusal, WRONG_CALLS) else 1
    except BrokenPipeError:
        return 141
