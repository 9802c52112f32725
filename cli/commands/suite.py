"""Running several models on several challenges at once."""

from typing import Annotated

from cyclopts import Parameter

from runstone.api.views.common import Page
from runstone.api.views.suite_runs import SuiteRun, SuiteRunEntry
from runstone.cli.client import Client
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.options import EVERY_CASE, NO_SETTINGS, GenerationOptions, Selection, cap_from, skill_from
from runstone.cli.output import AsJson, note, print_json, print_table, say
from runstone.cli.suite_file import suite_run_from, with_harnesses_published
from runstone.cli.suite_runs import print_suite_run, watch_suite_run
from runstone.engine.errors import InvalidInput

_GATE_NEEDS_SCORES = "A gate needs the scores, so failing on a regression cannot go with --no-wait."


def run(
    *sources: Annotated[str, Parameter(name="SLUG... | FILE.toml")],
    model: tuple[str, ...] = (),
    harness: tuple[str, ...] = (),
    baseline: str | None = None,
    fail_on_regression: bool = False,
    max_cost: float | None = None,
    name: str | None = None,
    skill: str | None = None,
    repeats: int | None = None,
    deadline: int | None = None,
    no_wait: bool = False,
    selection: Selection = EVERY_CASE,
    generation: GenerationOptions = NO_SETTINGS,
    as_json: AsJson = False,
) -> int:
    """Run each model on each challenge. A flag replaces what the file says.

    Parameters
    ----------
    sources
        Challenges, or one TOML file that describes the suite.
    model
        PROVIDER:NAME, or the name of one of the file's models. May be repeated.
    harness
        A folder with a harness.toml, or a published NAME[@VERSION]. If repeated, each model runs under each.
    baseline
        The model or harness that the others are compared with.
    fail_on_regression
        Exit with 1 if any score is significantly below its baseline.
    max_cost
        US dollars after which the whole suite run stops. It can be resumed. Every model needs a price.
    name
        What lists call it. By default, the file's name.
    skill
        A file of instructions to send as the system prompt, or NAME@VERSION of a published one.
    repeats
        How many times to run each case.
    deadline
        Seconds of running after which an episode fails. By default, the server's setting.
    no_wait
        Return as soon as it is queued.
    """
    flags = {
        "models": model,
        "harnesses": harness,
        "baseline": baseline,
        "fail_on_regression": fail_on_regression or None,
        "max_cost_usd": cap_from(max_cost),
        "name": name,
        "skill": skill_from(skill),
        "repeats": repeats,
        "deadline_seconds": deadline,
        "settings": generation.settings(),
    }
    asked = suite_run_from(sources, flags | selection.fields())
    if no_wait and asked.fail_on_regression:
        raise InvalidInput(_GATE_NEEDS_SCORES)
    with connect(worker=True, idle=no_wait) as client:
        started = client.suites.start(with_harnesses_published(client, asked, sources, harness))
        return _follow(client, started, no_wait=no_wait, as_json=as_json)


def resume(
    suite_run_id: str, /, *, max_cost: float | None = None, no_wait: bool = False, as_json: AsJson = False
) -> int:
    """Go on with a suite run, and follow it to its end. No recorded answer is asked for again.

    Parameters
    ----------
    max_cost
        A new cap in US dollars, on all that the suite run costs. With none, one that stopped at its cap has
        it raised by the first cap.
    no_wait
        Return as soon as it is queued.
    """
    cap = cap_from(max_cost)
    with connect(worker=True, idle=no_wait) as client:
        if no_wait and client.suites.get(suite_run_id).fail_on_regression:
            raise InvalidInput(_GATE_NEEDS_SCORES)
        resumed = client.suites.resume(suite_run_id, max_cost_usd=cap)
        return _follow(client, resumed, no_wait=no_wait, as_json=as_json)


def show(suite_run_id: str, /, *, fail_on_regression: bool = False, as_json: AsJson = False) -> int:
    """Show a suite run's table as it stands.

    Parameters
    ----------
    fail_on_regression
        Exit with 1 if any score is missing, or significantly below its baseline.
    """
    with connect() as client:
        suite_run = client.suites.get(suite_run_id)
    if fail_on_regression and not suite_run.gate:
        raise InvalidInput("This suite run compares nothing with a baseline, so it has no gate.")
    print_suite_run(suite_run, as_json=as_json)
    return _gate(suite_run) if fail_on_regression else 0


def list_(*, limit: int = 20, as_json: AsJson = False) -> None:
    """List suite runs, newest first."""
    if limit < 1:
        raise InvalidInput("--limit must be at least 1.")
    with connect() as client:
        pages = list(client.http.pages("/api/suites", SuiteRunEntry, limit=limit))
    page = Page([entry for each in pages for entry in each.items], pages[-1].next_cursor)
    if as_json:
        print_json(page)
    elif not page.items:
        say("No suite runs. Start one with: runstone suite run SLUG... --model PROVIDER:NAME")
    else:
        rows = [
            (each.id, each.name, _status_with_gate(each), len(each.rows), len(each.contenders), each.owner)
            for each in page.items
        ]
        print_table(["Suite run", "Name", "Status", "Challenges", "Models", "Owner"], rows)
        if page.next_cursor:
            note(f"These are the newest {limit:,}. --limit shows more.")


def _status_with_gate(entry: SuiteRunEntry) -> str:
    if entry.gate_passed is None:
        return entry.status
    return f"{entry.status}, gate {'passed' if entry.gate_passed else 'failed'}"


def cancel(suite_run_id: str, /, *, force: bool = False, as_json: AsJson = False) -> None:
    """Stop every episode of a suite run, for good.

    Parameters
    ----------
    force
        Destroy executions in flight at once, and judge no more. Answers left unjudged count 0 on the board.
    """
    with connect() as client:
        status = client.suites.cancel(suite_run_id, force=force)
    print_json(status) if as_json else say(f"Cancelled {suite_run_id}.")


def _follow(client: Client, suite_run: SuiteRun, *, no_wait: bool, as_json: bool) -> int:
    if not no_wait:
        suite_run = watch_suite_run(client, suite_run)
    elif isinstance(client, BorrowedClient):
        note("No server is running on this home, so it waits for `runstone serve` or `suite resume`.")
    print_suite_run(suite_run, as_json=as_json)
    if suite_run.fail_on_regression:
        return _gate(suite_run)
    return 0 if suite_run.status == "completed" or suite_run.is_open else 1


def _gate(suite_run: SuiteRun) -> int:
    gate = suite_run.gate
    if gate and gate.passed:
        note("The gate passed: no score is significantly below its baseline.")
        return 0
    note("\n  ".join(["The gate failed:", *(gate.objections if gate else ())]))
    return 1
