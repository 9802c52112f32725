"""`runstone projections`: lag, rebuilds and rollback."""

import sys

from runstone.api.views.projections import ProjectionJob
from runstone.cli.client import Client
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.output import AsJson, note, print_json, print_table, say
from runstone.engine.domain.ranking.rows import BoardDifference
from runstone.engine.wording import counted

_KINDS = {"rebuild": "rebuild", "dry_run": "dry run", "rollback": "rollback"}


def status(*, as_json: AsJson = False) -> int:
    """Show how far each projection has read. Exits 1 if one has halted."""
    with connect() as client:
        found = client.projections.status()
    halted = [each for each in found.projections if each.halted]
    if as_json:
        print_json(found)
        return int(bool(halted))
    print_table(
        ("Projection", "State", "Events read", "Lag", "Generation", "Previous"),
        (
            (
                each.name,
                "halted" if each.halted else "live",
                f"{each.position:,}",
                f"{each.lag:,}",
                each.generation,
                each.previous_generation,
            )
            for each in found.projections
        ),
    )
    for each in halted:
        say(f"{each.name} halted at event {each.position}: {each.halted}")
    if found.latest_job:
        say(_outcome(found.latest_job))
    return int(bool(halted))


def rebuild(*names: str, dry_run: bool = False, as_json: AsJson = False) -> int:
    """Rebuild projections from the log, while the old ones go on serving.

    Parameters
    ----------
    names
        The projections to rebuild. The default is all of them.
    dry_run
        Show how the rebuilt leaderboards would differ, and change nothing.
    """
    with connect() as client:
        return _see_through(client, client.projections.rebuild(*names, dry_run=dry_run), as_json)


def rollback(*names: str, as_json: AsJson = False) -> int:
    """Go back to the projections that the last rebuild replaced. They catch up first.

    Parameters
    ----------
    names
        The projections to take back. The default is each that has been rebuilt.
    """
    with connect() as client:
        return _see_through(client, client.projections.roll_back(*names), as_json)


def _see_through(client: Client, job: ProjectionJob, as_json: bool) -> int:
    try:
        job = _with_progress_bar(client, job)
    except KeyboardInterrupt:
        if isinstance(client, BorrowedClient):
            note("Stopped. The same command goes on from here.")
        else:
            note("The job goes on in the server. `runstone projections status` shows it.")
        raise
    if as_json:
        print_json(job)
    else:
        say(_outcome(job))
        if job.differences:
            print_table(("Challenge", "Version", "Model", "Owner", "Change"), map(_change, job.differences))
        elif job.differences is not None:
            say("The rebuilt leaderboards are the same as those being served.")
        elif (job.kind, job.state) == ("dry_run", "succeeded"):
            say("It built without an error. Nothing was compared: a dry run compares only leaderboards.")
    return int(job.state != "succeeded")


def _with_progress_bar(client: Client, begun: ProjectionJob) -> ProjectionJob:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Reading the log", total=None)
        for job in client.projections.follow(begun):
            if job.progress:
                bar.update(task, completed=job.progress.read, total=job.progress.events)
    return job


def _outcome(job: ProjectionJob) -> str:
    subject = f"The {_KINDS[job.kind]} of {', '.join(job.names)}"
    if job.progress:
        return f"{subject} has read {job.progress.read:,} of {counted(job.progress.events, 'event')}."
    if job.state == "interrupted":
        return f"{subject} was interrupted. Start it again to go on from where it stopped."
    return f"{subject} failed: {job.error}" if job.error else f"{subject} succeeded."


def _change(difference: BoardDifference) -> tuple[object, ...]:
    old, new = difference.old, difference.new
    changes = ", ".join(f"{name} {getattr(old, name)} -> {getattr(new, name)}" for name in difference.fields)
    owner = row.owner if (row := new or old) else None
    what = changes or ("row added" if new else "row removed")
    return difference.challenge, difference.version, difference.model, owner, what
