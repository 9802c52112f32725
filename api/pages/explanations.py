"""Sentences that say why a score or a verdict is what it is."""

import signal

from runstone.api.pages.formats import count, duration, words
from runstone.api.views.steps import SandboxRun
from runstone.engine.domain.ranking.rows import Row, explain


def score_notes(row: Row) -> list[str]:
    """What moved a row's score away from that of its completed runs, and what its replies lacked."""
    lacking = (
        ("Replies cut off at the token limit", row.cut_off),
        ("Replies that held no answer", row.no_answer),
        ("Trials that made no model call", row.trials_without_calls),
    )
    return [
        *filter(None, [explain(row)]),
        *(f"{what}: {count(amount)}." for what, amount in lacking if amount),
    ]


def how_it_ended(ran: SandboxRun) -> str:
    ending = "Out of memory" if ran.out_of_memory else words(ran.status)
    if ran.duration_ms is not None:
        ending += f" after {duration(ran.duration_ms)}"
    if ran.out_of_memory or not ran.exit_code:
        return ending
    if -ran.exit_code == signal.SIGKILL:
        return f"{ending}, killed, most often for want of memory"
    if -ran.exit_code in signal.valid_signals():
        return f"{ending}, killed by signal {-ran.exit_code} ({signal.strsignal(-ran.exit_code)})"
    return f"{ending}, with exit code {ran.exit_code}"
