"""Regrading from a terminal: confirming it, following it, and its report."""

import sys
import time

from runstone.api.views.regrading import RegradedRun, Regrading
from runstone.cli.client import Client
from runstone.cli.client.following import outlasting
from runstone.cli.output import note, print_json, print_table, say
from runstone.cli.wording import change_text, score_text
from runstone.engine.errors import InvalidInput
from runstone.engine.wording import counted

LONGEST_POLL_SECONDS = 2.0
RUNS_SHOWN = 50


def regrade(client: Client, slug: str, *, yes: bool, as_json: bool) -> int:
    """The exit code is 1 while any run has more to move."""
    now = client.leaderboards.regrading(slug, limit=1)
    if now.judge_calls and not yes:
        _confirm(now)
    now, pause = client.leaderboards.regrade(slug, confirm_judge_calls=yes or bool(now.judge_calls)), 0.05
    if moving := now.counts["moving"]:
        note(f"Runs to regrade: {moving:,}. If this is interrupted, the same command goes on.")
    while now.counts["moving"]:
        time.sleep(pause := min(pause * 1.5, LONGEST_POLL_SECONDS))
        now = outlasting(lambda: client.leaderboards.regrading(slug, limit=1))
    done = client.leaderboards.regrading(slug)
    print_json(done) if as_json else _print_report(done)
    return 1 if done.counts["stopped"] else 0


def _confirm(planned: Regrading) -> None:
    cost = (
        f"This calls the judge model {planned.judge_model} for up to {counted(planned.judge_calls, 'step')}."
    )
    if not sys.stdin.isatty():
        raise InvalidInput(f"{cost} Add --yes to allow that.")
    note(f"{cost} Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidInput("Nothing was regraded.")


def _print_report(done: Regrading) -> None:
    if not done.items:
        say(f"{done.challenge} has no run on an earlier board.")
        return
    counts = ", ".join(
        f"{count:,} {state.replace('_', ' ')}" for state, count in done.counts.items() if count
    )
    say(f"Runs from the earlier boards of {done.challenge}, regraded for version {done.version}: {counts}.\n")
    notable = sorted(done.items, key=lambda run: (run.state == "moved", -_changes(run)))
    print_table(
        ["Run", "Model", "Owner", "State", "Score", "Now pass", "Now fail", "Why"],
        (
            (
                run.episode or run.original,
                run.model,
                run.owner,
                run.state.replace("_", " "),
                change_text(score_text(run.score_before), score_text(run.score_after)),
                run.verdicts and run.verdicts.now_pass,
                run.verdicts and run.verdicts.now_fail,
                run.reason,
            )
            for run in notable[:RUNS_SHOWN]
        ),
    )
    if len(notable) > RUNS_SHOWN:
        say(f"These are the {RUNS_SHOWN} that changed most. --json lists all, with their cases.")
    if done.ranks:
        say()
        print_table(
            ["Board", "Model", "Owner", "From version", "Rank", "Score"],
            (
                (
                    move.board,
                    move.model,
                    move.owner,
                    move.from_version,
                    change_text(move.rank_before, move.rank_after),
                    change_text(score_text(move.score_before), score_text(move.score_after)),
                )
                for move in done.ranks
            ),
        )
    if done.counts["stopped"]:
        note("Regrade again to go on with the runs that stopped.")


def _changes(run: RegradedRun) -> int:
    return run.verdicts.now_pass + run.verdicts.now_fail if run.verdicts else 0
