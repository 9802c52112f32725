"""Showing an episode in a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from runstone.api.views.episodes import Episode, Spent
from runstone.api.views.steps import EpisodeEvent, Step
from runstone.cli.client import Client
from runstone.cli.client.following import outlasting
from runstone.cli.connection import BorrowedClient
from runstone.cli.output import note, print_facts, print_json, print_table
from runstone.cli.tags import print_scores_by_tag
from runstone.cli.wording import score_text, versioned
from runstone.engine.domain.episode.causes import NO_WORKER

BAR_SECONDS = 0.2
CELL_CHARACTERS = 80
# A resumed episode would build the same files again.
_NO_IMAGE = {"install_failed", "bad_image"}


@contextlib.contextmanager
def progress_bar(episode: Episode) -> Iterator[Callable[[Episode], None]]:
    """Yields the function that moves it. It is drawn on stderr, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task(episode.status, total=episode.counts.total, completed=episode.settled)
        yield lambda now: progress.update(bar, description=now.status, completed=now.settled)


def watch(client: Client, episode: Episode) -> Episode:
    """Follows it to its end. Ctrl-C leaves it to go on, if a server is running it."""
    now, is_own = episode, isinstance(client, BorrowedClient)
    # A command's own server may have an outage to tell of.
    every = BAR_SECONDS if sys.stderr.isatty() else 1 if is_own else 10
    noted = {NO_WORKER.code}
    try:
        with progress_bar(episode) as show:
            for now in client.episodes.follow(episode.id, every=every):
                if now.status == episode.status == "queued" and not (sys.stderr.isatty() or is_own):
                    note(f"{episode.id} is waiting for a worker.")
                if now.holdup and now.holdup.code not in noted:
                    noted.add(now.holdup.code)
                    note(now.holdup.message)
                show(now)
        if is_own and now.landing:
            note("Recording the calls that were in flight. Ctrl-C drops them.")
            while (now := outlasting(lambda: client.episodes.get(episode.id))).landing:
                time.sleep(BAR_SECONDS)
    except KeyboardInterrupt:
        if is_own and now.is_open:
            note(f"Interrupted. To go on: runstone episode resume {episode.id}")
        elif not is_own:
            note(f"Stopped watching. To stop the episode too: runstone episode cancel {episode.id}")
        raise
    return now


def report(episode: Episode, *, as_json: bool) -> int:
    """Prints it, and gives the exit code: 1 where it ended without a score."""
    if as_json:
        print_json(episode)
    else:
        print_summary(episode)
        if episode.harness and not episode.is_open and episode.counts.failed:
            note(f"To see how the harness ended: runstone episode show {episode.id} [--step NUMBER]")
    return 0 if episode.status == "completed" or episode.is_open else 1


def tally(episode: Episode) -> str:
    counts = episode.counts
    parts = [f"{counts.passed:,} passed"]
    parts += [
        f"{count:,} {kind.replace('_', ' ')}"
        for kind, count in sorted(episode.outcomes.items())
        if kind != "passed"
    ]
    if episode.withheld:
        parts.append(f"{episode.withheld:,} private and withheld")
    if unscored := counts.unscored - episode.withheld:
        parts.append(f"{unscored:,} unscored")
    return f"{', '.join(parts)}, of {counts.total:,}"


def _tokens(spent: Spent | None) -> str | None:
    if not (spent and (spent.input_tokens or spent.output_tokens)):
        return None
    cost = "" if spent.cost_usd is None else f", ${spent.cost_usd:.4f}"
    return f"{spent.input_tokens:,} in, {spent.output_tokens:,} out{cost}"


def _calls(episode: Episode) -> str | None:
    if episode.calls is None:
        return None
    without = episode.trials_without_calls
    return f"{episode.calls:,}" + (f" (trials that made none: {without:,})" if without else "")


def print_summary(episode: Episode) -> None:
    was_stopped = episode.stop_reason and episode.shown_status != "disqualified"
    local = ", local execution" if episode.provenance_level == "self_reported" else ""
    lines = {
        "Episode": f"{episode.id} ({episode.shown_status})",
        "Challenge": f"{episode.challenge.slug} version {episode.challenge.version}",
        "Model": episode.model,
        "Harness": versioned(episode.harness),
        "Skill": versioned(episode.skill),
        "Regrades" if episode.regraded_by else "Rejudges": episode.rejudges,
        "Provenance": f"{episode.provenance_level}, {episode.evaluation_scope}{local}",
        "Steps": tally(episode) + (" (checked in-process)" if episode.checked_in_process else ""),
        "Calls": _calls(episode),
        "Tokens": _tokens(episode.usage),
        "Broken off": _tokens(episode.lost_usage),
        "Score": score_text(episode.score) or "none",
        "Stopped": was_stopped and f"{episode.stop_reason}: {episode.stop_message}",
        "Unscored": "  ".join(f"{each.message} ({each.steps:,})" for each in episode.causes),
        "Waiting": episode.holdup and episode.holdup.message,
        "Disqualified": episode.disqualified_for,
    }
    print_facts(lines)
    print_scores_by_tag(episode.by_tag or {})
    if episode.status == "failed":
        note(_way_on(episode))


def _way_on(failed: Episode) -> str:
    if failed.regraded_by:
        return f"To regrade any answers that are left: runstone leaderboard {failed.challenge.slug} --regrade"
    if failed.rejudges and any(cause.code == "no_answer" for cause in failed.causes):
        return f"{failed.rejudges} lacks those answers. Rejudge it again once it has completed."
    if {cause.code for cause in failed.causes} & _NO_IMAGE:
        return (
            f"To see why there is no image: runstone episode show {failed.id} --step NUMBER\n"
            "Mended files need a new episode. Resume this one only if the cause was the server's."
        )
    return f"To run the unscored steps: runstone episode resume {failed.id}"


def _reason(step: Step) -> str:
    reason = step.error.message or step.error.code if step.error else step.reason or ""
    return f"Harness: {step.harness_failure}. {reason}".strip() if step.harness_failure else reason


def print_steps(steps: Iterable[Step]) -> None:
    rows = [
        (
            step.step,
            step.case_id,
            step.verdict or "unscored",
            None if step.score is None else f"{step.score:g}",
            step.sandbox and step.sandbox.status,
            _one_line(_reason(step)),
        )
        for step in steps
    ]
    if rows:
        print_table(["Step", "Case", "Verdict", "Score", "Sandbox", "Reason"], rows)


def print_events(events: Iterable[EpisodeEvent]) -> None:
    def gist(event: EpisodeEvent) -> str:
        facts = {name: value for name, value in event.data.items() if isinstance(value, str | int)}
        return " ".join(
            f"{name}={value}" for name, value in facts.items() if name != "private" and "_at" not in name
        )

    print_table(
        ["Version", "Position", "Event", "Facts"],
        [(event.version, event.position, event.type, _one_line(gist(event))) for event in events],
    )


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= CELL_CHARACTERS else line[: CELL_CHARACTERS - 1] + "…"
