"""Showing scores by tag in a terminal."""

from runstone.api.views.tags import BoardByTag
from runstone.cli.output import note, print_table, say
from runstone.cli.wording import interval_text, model_with, score_text
from runstone.engine.domain.ranking.tag_comparison import TagDifferences
from runstone.engine.domain.ranking.tags import ByTag, TagScore

GROUPS_SHOWN = 100


def print_scores_by_tag(by_tag: ByTag) -> None:
    rows = [
        (name, value, f"{group.cases:,}", *_figures(group))
        for name, values in by_tag.items()
        for value, group in values.items()
    ]
    if rows:
        say()
        print_table(["Tag", "Value", "Cases", "Score", "95% interval"], rows[:GROUPS_SHOWN])
    if len(rows) > GROUPS_SHOWN:
        note(f"These are the first {GROUPS_SHOWN} of {len(rows):,} groups. --json has them all.")


def print_board_by_tag(board: BoardByTag) -> None:
    say(f"{board.challenge} version {board.version}, by tag, as of position {board.as_of}")
    groups = [(name, value) for row in board.items[:1] for name in row.by_tag for value in row.by_tag[name]]
    rows = [
        (name, value, f"{group.cases:,}", row.rank, model, row.owner, *_figures(group))
        for name, value in groups
        for row in board.items
        for group, model in [(row.by_tag[name][value], model_with(row.model, row.harness, row.skill))]
    ]
    if rows:
        print_table(["Tag", "Value", "Cases", "Rank", "Model", "Owner", "Score", "95% interval"], rows)
    else:
        say("No run on this board has scores by tag that you can see.")


def print_differences_by_tag(by_tag: TagDifferences) -> None:
    rows = [
        (name, value, f"{group.cases:,}", f"{found.mean:+.2f}", f"{found.low:+.1f} to {found.high:+.1f}")
        for name, values in by_tag.items()
        for value, group in values.items()
        for found in [group.difference]
    ]
    if rows:
        say()
        print_table(["Tag", "Value", "Cases", "Difference", "95% interval"], rows)


def _figures(group: TagScore) -> tuple[str | None, str | None]:
    if group.interval is None:
        return None, None
    return score_text(group.score), interval_text(group.interval)
