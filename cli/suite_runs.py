"""Showing a suite run in a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from runstone.api.views.suite_runs import Cell, SuiteRun
from runstone.cli.client import Client
from runstone.cli.client.following import outlasting
from runstone.cli.connection import BorrowedClient
from runstone.cli.output import as_rich_table, note, print_json, print_table, say
from runstone.cli.wording import interval_text, score_text
from runstone.engine.domain.episode.causes import NO_WORKER
from runstone.engine.wording import counted

REDRAW_SECONDS = 0.5
NOTE_SECONDS = 2
# Of a terminal's height, for the heading and the rules.
_LINES_AROUND = 5


def watch_suite_run(client: Client, suite_run: SuiteRun) -> SuiteRun:
    """Follows it to its end. Ctrl-C leaves it to go on, if a server is running it."""
    now, is_own = suite_run, isinstance(client, BorrowedClient)
    noted = {NO_WORKER.message} if is_own else set()
    every = REDRAW_SECONDS if sys.stderr.isatty() else NOTE_SECONDS
    note(f"Suite run {suite_run.id}: {counted(len(suite_run.cells), 'episode')}.")
    try:
        with _live_table(suite_run) if sys.stderr.isatty() else _endings_noted(suite_run) as show:
            for now in client.suites.follow(suite_run.id, every=every):
                for message in {cell.holdup.message for cell in now.cells if cell.holdup} - noted:
                    noted.add(message)
                    note(message)
                show(now)
        if is_own and now.is_landing:
            note("Recording the calls that were in flight. Ctrl-C drops them.")
            while (now := outlasting(lambda: client.suites.get(suite_run.id))).is_landing:
                time.sleep(REDRAW_SECONDS)
    except KeyboardInterrupt:
        if is_own:
            note(f"Interrupted. To go on: runstone suite resume {suite_run.id}")
        else:
            note(f"Stopped watching. To stop the suite run too: runstone suite cancel {suite_run.id}")
        raise
    return now


def print_suite_run(suite_run: SuiteRun, *, as_json: bool) -> None:
    if as_json:
        print_json(suite_run)
    else:
        say(f"{suite_run.name or 'Suite run'} ({suite_run.id}): {suite_run.status}{_cost(suite_run)}\n")
        headers, *rows = _lines(suite_run)
        with_ids = [(*row, cell.episode) for row, cell in zip(rows, suite_run.cells, strict=True)]
        print_table([*map(str, headers), "Episode"], with_ids)
        if suite_run.gate:
            count = suite_run.gate.comparisons
            among = f", allowing for all {count:,} comparisons" if count > 1 else ""
            say(f"\nDifferences are from {suite_run.baseline}. * marks a significant one{among}.")
    for message in dict.fromkeys(cell.stop_message for cell in suite_run.cells if cell.status == "failed"):
        note(f"Stopped: {message}")
    if suite_run.status == "failed":
        note(f"To run the unscored steps: runstone suite resume {suite_run.id}")


@contextlib.contextmanager
def _live_table(first: SuiteRun) -> Iterator[Callable[[SuiteRun], None]]:
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)

    def show(now: SuiteRun) -> None:
        (headers, *lines), room = _lines(now), max(1, console.height - _LINES_AROUND)
        if len(lines) > room:
            running_first = sorted(range(len(lines)), key=lambda at: now.cells[at].status != "running")
            lines = [lines[at] for at in running_first[:room]]
        table = as_rich_table([headers, *lines])
        table.caption = (
            f"{sum(not cell.is_open for cell in now.cells):,} of {len(now.cells):,} ended{_cost(now)}"
        )
        live.update(table, refresh=True)

    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        show(first)
        yield show


@contextlib.contextmanager
def _endings_noted(first: SuiteRun) -> Iterator[Callable[[SuiteRun], None]]:
    """For a CI job's log: a line as each cell ends."""
    ended = {cell.episode for cell in first.cells if not cell.is_open}

    def show(now: SuiteRun) -> None:
        for cell in now.cells:
            if not (cell.is_open or cell.episode in ended):
                ended.add(cell.episode)
                note(f"[{len(ended)}/{len(now.cells)}] {cell.contender} on {cell.row}: {_score(cell)}")

    yield show


def _lines(suite_run: SuiteRun) -> list[tuple[str | None, ...]]:
    """The headers, then a line for each cell. A column that is empty throughout is left out."""
    cells = suite_run.cells
    columns: dict[str, list[str | None]] = {
        "Challenge": [cell.row for cell in cells],
        "Model": [cell.contender for cell in cells],
        "Score": [_score(cell) for cell in cells],
        "95% interval": [interval_text(cell.interval) for cell in cells],
        "Difference": [_difference(cell) if suite_run.gate else None for cell in cells],
        "Cost": [None if cell.cost_usd is None else f"${cell.cost_usd:.4f}" for cell in cells],
    }
    return list(zip(*((header, *texts) for header, texts in columns.items() if any(texts)), strict=True))


def _score(cell: Cell) -> str:
    if cell.disqualified:
        return "disqualified"
    if cell.status == "running":
        return f"{cell.settled:,}/{cell.total:,} steps"
    if cell.stop_reason:
        return f"{cell.stop_reason} at {cell.settled:,}/{cell.total:,}"
    return score_text(cell.score) or cell.status


def _difference(cell: Cell) -> str | None:
    if not (found := cell.difference):
        return None if cell.baseline else "baseline"
    interval = "" if found.low is None else f" ({found.low:+.1f} to {found.high:+.1f})"
    return f"{found.mean:+.2f}{'*' if found.significant else ''}{interval}"


def _cost(suite_run: SuiteRun) -> str:
    cost, cap = suite_run.cost_usd, suite_run.max_cost_usd
    spent = "" if cost is None else f", {'' if suite_run.cost_is_whole else 'at least '}${cost:.4f}"
    return spent + ("" if cap is None else f", capped at ${cap:g}")
