"""Showing a challenge's ranking."""

import shlex
from pathlib import Path

from runstone.api.views.leaderboards import BoardChoice, BoardKind
from runstone.cli.boards import print_board, print_changes
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, say
from runstone.cli.tags import print_board_by_tag
from runstone.engine.errors import InvalidInput

CHANGES_SHOWN = 50


def leaderboard(
    slug: str,
    /,
    *,
    board: BoardKind = "trusted",
    as_of: str | None = None,
    version: int | None = None,
    environment: str | None = None,
    limit: int | None = None,
    history: bool = False,
    by_tag: bool = False,
    csv: bool = False,
    regrade: bool = False,
    yes: bool = False,
    publish: Path | None = None,
    as_json: AsJson = False,
) -> int:
    """Show a challenge's ranking.

    Parameters
    ----------
    board
        Platform runs, or runs answered from users' own machines.
    as_of
        A log position, or a time such as 2026-05-31T14:00Z. A time with no zone is UTC.
    version
        An earlier version of the challenge.
    environment
        An environment version, or the start of one.
    limit
        The most rows to show. By default, the whole board or the latest 50 changes.
    history
        Show the events that changed the board, newest first.
    by_tag
        Show each row's scores by tag.
    csv
        Print the whole board as CSV.
    regrade
        Bring every run from earlier boards onto the current one, by judging its recorded answers.
    yes
        With --regrade, allow a judge model to be called without asking.
    publish
        Write the board to this folder as a static site, with public transcripts and the export to check it.
    """
    choice = BoardChoice(board, version, environment, as_of)
    if publish:
        if csv or history or regrade or limit is not None or as_of:
            raise InvalidInput(
                "--publish writes a whole present board. Only --board, --version and --environment choose it."
            )
        _publish(slug, choice, publish, as_json=as_json)
        return 0
    if regrade:
        if csv or history or by_tag or limit is not None or choice != BoardChoice():
            raise InvalidInput(
                "--regrade moves every run onto the current board, so no option can choose among them."
            )
        from runstone.cli import regrading

        with connect(worker=True) as client:
            return regrading.regrade(client, slug, yes=yes, as_json=as_json)
    if csv and (as_json or history or limit is not None):
        raise InvalidInput("--csv prints the whole board, so it cannot go with --json, --history or --limit.")
    if by_tag and (csv or history):
        raise InvalidInput("--by-tag cannot go with --csv or --history.")
    with connect() as client:
        if by_tag:
            scores = client.leaderboards.by_tag(slug, choice, limit=limit)
            print_json(scores) if as_json else print_board_by_tag(scores)
        elif csv:
            say(client.leaderboards.csv(slug, choice).removesuffix("\n"))
        elif history:
            page = client.leaderboards.history(slug, choice, limit=CHANGES_SHOWN if limit is None else limit)
            print_json(page) if as_json else print_changes(page.items)
        else:
            found = client.leaderboards.get(slug, choice, limit=limit)
            print_json(found) if as_json else print_board(found)
    return 0


def _publish(slug: str, choice: BoardChoice, folder: Path, *, as_json: bool) -> None:
    from runstone.cli.site_folder import earlier_files, write_site

    try:
        earlier_files(folder)
        with connect() as client:
            files = write_site(folder, client.leaderboards.site(slug, choice))
    except OSError as error:
        raise InvalidInput(f"Cannot write {error.filename or folder}: {error.strerror}.") from None
    if as_json:
        print_json({"folder": str(folder), "files": files})
        return
    inside = shlex.quote(str(folder))
    say(f"Wrote {files:,} files to {folder}. They hold only what any user could read.")
    say(f"To look:  python -m http.server --bind 127.0.0.1 --directory {inside}")
    say(f"To check: runstone audit replay {inside}/export.jsonl --key {inside}/key.txt")
