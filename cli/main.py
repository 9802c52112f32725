"""The `runstone` command. Modules load only when their command runs, which keeps start-up short."""

import sys
from typing import TYPE_CHECKING

from runstone.cli.collector import tune_for_a_command

if TYPE_CHECKING:
    from cyclopts import App

# Each entry is "module:function", and the line that --help shows for it.
COMMANDS = {
    "demo": ("demo:demo", "Run the example challenges from end to end."),
    "serve": ("serve:serve", "Serve the API and pages, with a worker."),
    "worker": ("serve:worker", "Run episodes from the queue."),
    "migrate": ("serve:migrate", "Bring the database up to this release."),
    "doctor": ("doctor:doctor", "Check the database, the sandbox and the providers."),
    "backup create": ("backup:create", "Copy the database and the signing key to a new folder."),
    "backup restore": ("backup:restore", "Load a backup into an empty database."),
    "database upgrade": ("backup:upgrade", "Carry the embedded database to a newer PostgreSQL."),
    "keys create": ("accounts:create_key", "Make an API key."),
    "keys list": ("accounts:list_keys", "List API keys and their last use."),
    "keys revoke": ("accounts:revoke_key", "Revoke a key at once."),
    "users list": ("accounts:list_users", "List the users."),
    "users invite": ("accounts:invite", "Print a one-time link that sets a user's password."),
    "users disable": ("accounts:disable", "Shut a user out."),
    "users enable": ("accounts:enable", "Let a disabled user back in."),
    "users grant": ("accounts:grant", "Make a user an operator, or let them build images."),
    "users withdraw": ("accounts:withdraw", "Take back what `users grant` gave."),
    "users password": ("accounts:change_password", "Change your own password."),
    "challenge import": ("importing:import_", "Make a challenge folder from a data set."),
    "challenge check": ("authoring:check", "Report every problem in a challenge folder."),
    "challenge publish": ("authoring:publish", "Publish a folder as a new version."),
    "challenge list": ("challenge:list_", "List the published challenges."),
    "challenge run": ("own_machine:run", "Answer the public cases from this machine."),
    "episode start": ("episode:start", "Run a model on a challenge."),
    "episode list": ("episode:list_", "List episodes, newest first."),
    "episode show": ("episode:show", "Show one episode and its steps."),
    "episode cancel": ("episode:cancel", "Stop an episode for good."),
    "episode resume": ("episode:resume", "Run a failed episode's unscored steps."),
    "episode rejudge": ("episode:rejudge", "Judge an episode's answers again, as a new episode."),
    "episode diff": ("diff:diff", "Compare two episodes, case by case."),
    "episode export": ("export:export", "Write an episode's steps to a file, such as CSV or Parquet."),
    "episode disqualify": ("episode:disqualify", "Take an episode off its board, with a reason."),
    "suite run": ("suite:run", "Run several models on several challenges."),
    "suite list": ("suite:list_", "List suite runs, newest first."),
    "suite show": ("suite:show", "Show a suite run's table."),
    "suite resume": ("suite:resume", "Go on with a suite run where it stopped."),
    "suite cancel": ("suite:cancel", "Stop a suite run for good."),
    "harness publish": ("harness:publish", "Publish a folder as a new version of a harness."),
    "harness list": ("harness:list_", "List the published harnesses."),
    "leaderboard": ("leaderboard:leaderboard", "Show a challenge's ranking."),
    "projections status": ("projections:status", "Show how far each projection has read."),
    "projections rebuild": ("projections:rebuild", "Rebuild projections from the log."),
    "projections rollback": ("projections:rollback", "Go back to the projections before a rebuild."),
    "audit key": ("audit:key", "Print the public key that signs checkpoints."),
    "audit checkpoint": ("audit:checkpoint", "Print a signed checkpoint to keep."),
    "audit receipt": ("audit:receipt", "Print the proof that an episode's ending is in the log."),
    "audit export": ("audit:export", "Write history to a file that can be checked offline."),
    "audit verify": ("audit_offline:verify", "Check an export's hashes and signature."),
    "audit replay": ("audit_offline:replay", "Recompute an export's verdicts, scores and ranks."),
    "audit rotate-key": ("audit:rotate_key", "Sign with a new key from now on."),
    "audit erase": ("audit:erase", "Erase one event's content, on the record."),
    "start": ("solution:start", "Put a challenge's files in this folder."),
    "run": ("records:run", "Run a harness and record what it did."),
    "evaluate": ("records:evaluate", "Check a recorded run."),
    "compare": ("records:compare", "Gate a candidate run against a baseline."),
    "records": ("records:records", "List the recorded runs and comparisons."),
    "submit": ("solution:submit", "Submit a link to a solution."),
    "mcp": ("mcp:mcp", "Serve Runstone's tools to a coding agent over stdio."),
}
GROUPS = {
    "backup": "Back up and restore a deployment.",
    "database": "Look after the embedded database.",
    "keys": "Make, list and revoke API keys.",
    "users": "Invite users, and manage what they may do.",
    "challenge": "Write, publish and list challenges.",
    "episode": "Start, follow and compare runs.",
    "suite": "Run challenges by models, and gate on regressions.",
    "harness": "Publish agents of your own, for the platform to run.",
    "projections": "Inspect and rebuild the read models.",
    "audit": "Export history and check it offline.",
}


def build_app(first_word: str = "") -> "App":
    """Builds only the group that `first_word` names, or all of them where it names none."""
    from cyclopts import App, Parameter

    from runstone import __version__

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
    tune_for_a_command()
    try:
        return _run(sys.argv[1:])
    except BrokenPipeError:
        return 141
    except BaseException as error:
        # Ctrl-C in the middle of an import can arrive as the cause of some other error.
        if _was_interrupted(error):
            return 130
        raise


def _was_interrupted(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__cause__ or error.__context__)
    )


def _run(arguments: list[str]) -> int:
    """Even its imports are here, where Ctrl-C prints no traceback."""
    from cyclopts import CycloptsError

    from runstone.cli.output import print_error
    from runstone.engine.errors import Forbidden, InvalidInput, NotFound, Refusal, Unauthenticated

    try:
        app = build_app(arguments[0] if arguments else "")
        return int(app(arguments, exit_on_error=False, print_error=False, result_action="return_value") or 0)
    except CycloptsError as error:
        print_error(InvalidInput(str(error)), as_json="--json" in arguments)
        return 2
    except Refusal as refusal:
        print_error(refusal, as_json="--json" in arguments)
        return 2 if isinstance(refusal, InvalidInput | NotFound | Forbidden | Unauthenticated) else 1
