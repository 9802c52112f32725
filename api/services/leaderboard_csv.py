"""A board as CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re

import msgspec

from runstone.api.views.leaderboards import Leaderboard
from runstone.engine.domain.ranking.rows import PASS_AT, Row

# A formula can start a cell, or follow a separator that a spreadsheet in another locale splits at.
_BEFORE_FORMULA = re.compile(r'(^|[;\t\n])(?=[ "]*[-+=@＝＋－＠])')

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
)


def as_csv(board: Leaderboard) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_HEADER)
    if shown := board.shown:
        facts = (
            board.challenge,
            board.version,
            board.board,
            shown.environment_version,
            shown.checked_in_process,
            board.as_of,
        )
        writer.writerows(
            map(_as_text, (*_cells(row), *facts, *(getattr(row, name) for name in _DRAWN)))
            for row in board.items + board.unranked
        )
    return text.getvalue()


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


def _as_text(cell: object) -> object:
    # The writer leaves a lone carriage return unquoted, and a reader would end the row there.
    return _BEFORE_FORMULA.sub(r"\1'", re.sub(r"\r\n?", "\n", cell)) if isinstance(cell, str) else cell
