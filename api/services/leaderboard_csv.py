"""A board as CSV."""

import msgspec

from runstone.api.services.spreadsheets import csv_lines
from runstone.api.views.leaderboards import Leaderboard
from runstone.engine.domain.ranking.rows import PASS_AT, Row

_NAMED = ("rank", "model", "owner", "score")
_COUNTED = (
    "completed_mean",
    "attempts",
    "completed",
    "cancelled",
    "failed",
    "disqualified",
    "running",
    "variants",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "by_challenge_owner",
    "entry",
)
_DRAWN = ("draws", "stopped_draws", "unjudged_draws", "tasks_undrawn", "cut_off", "no_answer")
_HEADER = (
    *_NAMED,
    *("interval_low", "interval_high", "best_rank", "worst_rank", "skill", "settings"),
    *_COUNTED,
    *(f"pass_at_{k}" for k in PASS_AT),
    "disqualified_for",
    *("challenge", "version", "board", "environment_version", "checked_in_process", "as_of"),
    *_DRAWN,
    *("harness", "calls", "trials_without_calls"),
)


def as_csv(board: Leaderboard) -> str:
    lines: list[tuple[object, ...]] = [_HEADER]
    if shown := board.shown:
        facts = (
            board.challenge,
            board.version,
            board.board,
            shown.environment_version,
            shown.checked_in_process,
            board.as_of,
        )
        lines += (
            (*_cells(row), *facts, *(getattr(row, name) for name in _DRAWN), *_of_agents(row))
            for row in board.items + board.unranked
        )
    return csv_lines(lines)


def _of_agents(row: Row) -> tuple[object, ...]:
    harness = f"{row.harness.name}@{row.harness.version}" if row.harness else None
    return harness, row.calls, row.trials_without_calls


def _cells(row: Row) -> tuple[object, ...]:
    return (
        *(getattr(row, name) for name in _NAMED),
        *(row.interval or (None, None)),
        *(row.rank_range or (None, None)),
        f"{row.skill.name}@{row.skill.version}" if row.skill else None,
        msgspec.json.encode(row.settings).decode(),
        *(getattr(row, name) for name in _COUNTED),
        *(row.pass_at_k.get(k) for k in PASS_AT),
        " | ".join(each.reason for each in row.disqualifications),
    )
