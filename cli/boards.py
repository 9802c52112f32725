"""Showing a leaderboard in a terminal."""

from collections.abc import Callable, Sequence

from msgspec.structs import asdict

from runstone.api.views.leaderboards import BoardFacts, Leaderboard, RankChange
from runstone.api.views.trial_text import caveats
from runstone.cli.output import print_table, say
from runstone.cli.wording import change_text, interval_text, model_with, score_text, versioned
from runstone.engine.domain.ranking.rows import Row, explain


def print_board(board: Leaderboard) -> None:
    say(f"{board.challenge} version {board.version}, {board.board} board, as of position {board.as_of}")
    rows = board.items + board.unranked
    if board.shown is None:
        say("No runs on this board.")
    else:
        say(_describe(board.shown) + "\n")
        _print_rows(rows)
    for caveat in caveats(board.task_marks):
        say(f"\n{caveat.heading}. {caveat.meaning} {', '.join(caveat.tasks)}")
    if board.next_cursor:
        say(f"\nEntries on the board: {board.ranked_entries} ranked, {board.unranked_entries} unranked.")
    for row in rows:
        for each in row.disqualifications:
            say(f"\n{each.episode} ({row.model}) was disqualified by {each.by}: {each.reason}")
    if others := [each for each in board.boards if each != board.shown]:
        say("\nOther boards:")
        for other in others:
            say(f"  --board {other.board} --version {other.version} --environment {_short(other)}")
    if board.shown is None and any(other.version < board.version for other in others):
        say(f"\nIts owner can bring earlier runs over: runstone leaderboard {board.challenge} --regrade")


def _describe(board: BoardFacts) -> str:
    caveat = ", checked in-process" if board.checked_in_process else ""
    return (
        f"Cases {board.cases}, tasks {board.tasks}, judge {board.judge}{caveat}, environment {_short(board)}"
    )


def _short(board: BoardFacts) -> str:
    return board.environment_version.removeprefix("sha256:")[:12]


def _print_rows(rows: Sequence[Row]) -> None:
    """A column that no row has anything for is left out."""
    k = min((max(row.pass_at_k) for row in rows if len(row.pass_at_k) > 1), default=0)
    columns: dict[str, Callable[[Row], object]] = {
        "Rank": _rank,
        "Model": lambda row: row.model,
        "Harness": lambda row: versioned(row.harness),
        "Skill": lambda row: versioned(row.skill),
        "Settings": lambda row: " ".join(
            f"{n}={v}" for n, v in asdict(row.settings).items() if v not in (None, ())
        ),
        "Score": lambda row: score_text(row.score),
        "95% interval": lambda row: interval_text(row.interval),
        f"pass@{k}": lambda row: score_text(row.pass_at_k.get(k)),
        "Attempts": _attempts,
        "Best of": lambda row: row.variants if row.variants > 1 else None,
        "Cut off": lambda row: row.cut_off,
        "No answer": lambda row: row.no_answer,
        "No call": lambda row: row.trials_without_calls,
        "Calls": lambda row: _figure(row.calls, ",.0f"),
        "Tokens": lambda row: _figure((row.input_tokens or 0) + (row.output_tokens or 0) or None, ",.0f"),
        "Cost ($)": lambda row: _figure(row.cost_usd, ".4f"),
        "Owner": lambda row: row.owner + " *" * row.by_challenge_owner,
    }
    filled = {name: cell for name, cell in columns.items() if any(map(cell, rows))}
    print_table(list(filled), ([cell(row) or None for cell in filled.values()] for row in rows))
    if any(row.rank_range and len(set(row.rank_range)) > 1 for row in rows):
        say("\nRanks in brackets are those that the intervals cannot tell apart.")
    for row in rows:
        if why := explain(row):
            say(f"{model_with(row.model, row.harness, row.skill)} by {row.owner}: {why}")
    if any(row.by_challenge_owner for row in rows):
        say("* The challenge's owner, who can read its private cases.")


def _rank(row: Row) -> str:
    if row.rank_range is None:
        return "unranked"
    best, worst = row.rank_range
    return str(row.rank) if best == worst else f"{row.rank} ({best}-{worst})"


def _attempts(row: Row) -> str:
    kinds = ("cancelled", "failed", "disqualified", "running")
    unfinished = ", ".join(f"{count} {kind}" for kind in kinds if (count := getattr(row, kind)))
    return f"{row.attempts} ({unfinished})" if unfinished else str(row.attempts)


def _figure(value: float | None, spec: str) -> str | None:
    return None if value is None else format(value, spec)


def print_changes(changes: Sequence[RankChange]) -> None:
    rows = (
        (
            each.position,
            f"{each.time:%Y-%m-%d %H:%M:%S}Z",
            each.event,
            each.episode,
            each.model,
            change_text(score_text(each.score_before), score_text(each.score_after)),
            change_text(each.rank_before, each.rank_after),
            each.others_moved,
        )
        for each in changes
    )
    print_table(["Position", "Time", "Event", "Episode", "Model", "Score", "Rank", "Others moved"], rows)
