"""Showing a trial in a terminal."""

import contextlib
from collections.abc import Iterable
from functools import partial

from runstone.api.views.trial_text import (
    diff_lines,
    how_it_was_restored,
    where_it_diverged,
    why_it_ended,
    why_no_diff,
)
from runstone.api.views.trials import ToolUse, TranscriptTurn, Trial, TrialGrading
from runstone.cli.client import Client
from runstone.cli.client.following import outlasting
from runstone.cli.output import print_facts, print_json, print_table, quote, say
from runstone.engine.domain.generation import Usage
from runstone.engine.errors import InvalidInput, NotFound
from runstone.engine.wording import counted

WAIT_SECONDS = 30


def show_trial(
    client: Client, episode_id: str, step: int, *, turn: int | None, follow: bool, as_json: bool
) -> None:
    """With `follow`, prints each turn as it ends, until the trial is graded or pauses."""
    episodes, kept, done = client.episodes, [], 0
    trial = _once_opened(client, episode_id, step) if follow else episodes.trial(episode_id, step)
    if turn is not None:
        if not 1 <= turn <= trial.turns:
            raise InvalidInput(f"The trial has no turn {turn}. It has {trial.turns:,}.")
        done, follow = turn - 1, False
    while True:
        goes_on = follow and trial.status not in ("graded", "ended", "paused")
        # The latest turn may still gain results.
        last = turn or trial.turns - (goes_on and not trial.ending)
        for each in episodes.turns(episode_id, step, after=done, limit=last - done) if last > done else ():
            kept.append(each) if as_json else _print_turn(each)
            done = each.turn
        if not goes_on:
            break
        trial = outlasting(partial(episodes.trial, episode_id, step, after=trial.events, wait=WAIT_SECONDS))
    grading = None
    if turn is None and trial.status == "graded":
        with contextlib.suppress(NotFound):
            grading = episodes.grading(episode_id, step)
    if as_json:
        print_json({"trial": trial, "turns": kept, "grading": grading})
    elif turn is None:
        if grading:
            _print_grading(grading)
        if trial.harness and trial.harness.output:
            quote("The harness printed", trial.harness.output)
        _print_standing(trial)


def _once_opened(client: Client, episode_id: str, step: int) -> Trial:
    episode = client.episodes.get(episode_id)
    while episode.is_open and episode.has_trials and 0 <= step < episode.counts.total:
        with contextlib.suppress(NotFound):
            return client.episodes.trial(episode_id, step)
        episode = outlasting(partial(client.episodes.get, episode_id, wait=1))
    return client.episodes.trial(episode_id, step)


def print_unfinished(trials: Iterable[Trial]) -> None:
    if rows := [(each.step, each.case_id, each.status, each.turns, _spent(each.usage)) for each in trials]:
        say()
        print_table(["Step", "Case", "Trial", "Turns", "Tokens"], rows)


def _print_turn(turn: TranscriptTurn) -> None:
    for message in turn.sent:
        quote(message.role.capitalize(), message.content)
    say(f"Turn {turn.turn} ({_spent(turn.usage)})")
    if turn.text is None:
        say("  It has been erased.")
    if turn.reasoning:
        quote("  Reasoning", turn.reasoning)
    if turn.text:
        quote("", turn.text)
    for call in turn.calls:
        _print_call(call)
    for restore in turn.restores:
        say(f"  {how_it_was_restored(restore)}")
    print(flush=True)


def _print_call(call: ToolUse) -> None:
    if call.name:
        quote("", f"{call.name}({call.arguments})" if call.command is None else call.command, "$")
    if call.result is not None:
        quote("", call.result)
    if call.command is not None:
        code = "No exit code" if call.exit_code is None else f"Exit code {call.exit_code}"
        say(f"  {code}, {call.duration_ms:,} ms")


def _print_grading(grading: TrialGrading) -> None:
    for file in grading.files or ():
        quote(f"{file.kind.capitalize()} {file.path!r}", "\n".join(diff_lines(file)))
        if remark := why_no_diff(file):
            quote("", remark)
    if grading.files is None:
        say("The changed files have been erased.")
    elif grading.unlisted_files:
        say(f"Not kept: {counted(grading.unlisted_files, 'more changed file')}.")
    elif not grading.files:
        say("No file was changed.")
    if tests := grading.tests:
        code = "" if tests.exit_code is None else f", exit code {tests.exit_code}"
        quote(f"\nTests ({grading.duration_ms:,} ms{code})", tests.output)
        quote("", tests.message)
    else:
        say("\nThe tests' output is for the challenge's owner and operators, unless it was erased.")
    if grading.problem:
        say(f"The tests gave no reward: {grading.problem.replace('_', ' ')}.")
    say()


def _print_standing(trial: Trial) -> None:
    lines = {
        "Trial": f"step {trial.step}, task {trial.case_id or 'erased'} ({trial.status})",
        "Regrades": trial.regrades,
        "Turns": f"{trial.turns:,}, in {trial.worked_ms / 1000:.1f} s",
        "Tokens": trial.turns and _spent(trial.usage),
        "Restores": trial.restores,
        "Diverged": trial.harness
        and trial.harness.diverged_at
        and where_it_diverged(trial.harness.diverged_at),
        "Ending": trial.ending and why_it_ended(trial.ending),
        "Paused": trial.paused_by and trial.paused_by.message,
        "Reward": trial.reward is not None and f"{trial.reward:g}",
    }
    print_facts(lines)
    if trial.harness and trial.harness.difference:
        quote("", trial.harness.difference)


def _spent(usage: Usage) -> str:
    ways = ((usage.input_tokens, "in"), (usage.output_tokens, "out"))
    parts = [f"{tokens:,} {way}" for tokens, way in ways if tokens is not None] or ["tokens not given"]
    if usage.cost_nanodollars is not None:
        parts.append(f"${usage.cost_nanodollars / 1e9:.4f}")
    return ", ".join(parts)
