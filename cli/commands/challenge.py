"""Listing challenges."""

from runstone.api.views.common import Page
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, print_table, say


def list_(*, search: str | None = None, as_json: AsJson = False) -> None:
    """List the published challenges.

    Parameters
    ----------
    search
        Words that the slug or title must hold.
    """
    with connect() as client:
        challenges = list(client.challenges.list(search=search))
    if as_json:
        print_json(Page(challenges, None))
    elif not challenges:
        say("No challenges. Publish one with: runstone challenge publish DIR")
    else:
        rows = [
            (
                each.slug,
                each.title,
                each.version,
                each.execution_mode,
                each.judge_type,
                each.cases,
                each.public_cases,
            )
            for each in challenges
        ]
        print_table(["Slug", "Title", "Version", "Mode", "Judge", "Cases", "Public"], rows)
