"""`challenge check` and `challenge publish`. Both try a folder on this machine, and send no solution."""

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

from runstone.cli.output import AsJson, note, print_json, say
from runstone.cli.wording import some_of
from runstone.engine.authoring.folder import MANIFEST, Folder, examine_folder, open_folder
from runstone.engine.authoring.problems import PlacedProblem, Problems
from runstone.engine.authoring.tasks.findings import TaskFindings, as_checked
from runstone.engine.authoring.tryout import Tryout, try_out, why_it_cannot_be_tried
from runstone.engine.domain.challenge import Challenge
from runstone.engine.errors import NotFound, Refusal, Unavailable
from runstone.engine.wording import counted
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheels
from runstone.sandbox.python.profile import SandboxUnavailable
from runstone.sandbox.workspace.results import WorkspaceUnavailable

if TYPE_CHECKING:
    from runstone.cli.client import Client

_IDS_SHOWN = 20


class CheckReport(Struct):
    """`cases` is null for a folder that cannot be published. `not_tried` says why `trial` is null."""

    ok: bool
    cases: int | None
    problem_count: int
    problems: list[PlacedProblem]
    trial: Tryout | None
    not_tried: str | None


def check(folder: Path, *, no_run: bool = False, as_json: AsJson = False) -> int:
    """Report every problem in a challenge folder.

    Parameters
    ----------
    folder
        The folder that holds challenge.toml.
    no_run
        Only read the files: try no answer.
    """
    problems = Problems()
    found = examine_folder(folder, problems)
    not_tried = _why_not_tried(found.challenge, no_run=no_run) if found else "the files have problems"
    try:
        trial = _tried(found, problems, empty_too=True) if found and not not_tried else None
    except (SandboxUnavailable, WorkspaceUnavailable) as problem:
        message = f"The files are valid, but trying them needs a sandbox (--no-run skips that). {problem}"
        raise Unavailable(message, code="SANDBOX_RUNTIME_UNAVAILABLE") from None
    except PackagesUnavailable as problem:
        problems.add(MANIFEST, f"blueprint.packages: {problem}")
        trial, not_tried = None, "its packages cannot be had"
    cases = len(found.challenge.cases) if found else None
    report = CheckReport(not problems.count, cases, problems.count, problems.kept, trial, not_tried)
    if as_json:
        print_json(report)
    else:
        _show_check(report)
    return 0 if report.ok else 1


def publish(folder: Path, /, *, no_run: bool = False, as_json: AsJson = False) -> None:
    """Try a folder on its own answers, and publish it as a new version. Unchanged content keeps its version.

    Parameters
    ----------
    no_run
        Try no answer. The version is then marked as unchecked.
    """
    from runstone.cli.connection import connect

    found = open_folder(folder)
    trial = Tryout()
    with contextlib.ExitStack() as stack:
        # Packages are resolved for a worker's Python, and perhaps were when they were first published.
        has_packages = bool(found.challenge.blueprint.packages)
        connection = connect(creates=True, worker=has_packages, idle=has_packages)
        client = stack.enter_context(connection) if has_packages else None
        if not (unchecked_because := _why_not_tried(found.challenge, no_run=no_run)):
            recorded = _recorded_wheels(client, found.challenge) if client else ()
            trial, unchecked_because = _tried_or_why_not(found, recorded)
        published = (client or stack.enter_context(connection)).challenges.publish(
            as_checked(found.challenge, tasks := trial.tasks), checked=not unchecked_because
        )
    packages = [wheel.release for wheel in published.blueprint.wheels]
    if trial.packages and trial.packages != packages:
        others = ", ".join(sorted(set(trial.packages) - set(packages))) or "fewer packages"
        note(f"It was tried here with {others}, and the server recorded others. Publish again to try those.")
    if as_json:
        print_json(
            to_builtins(published)
            | {"unchecked_because": None if published.checked else unchecked_because}
            | ({"task_findings": tasks} if tasks else {})
        )
        return
    cases = f"{counted(published.cases, 'case')}, {published.public_cases:,} of them public"
    say(f"Published {published.slug} version {published.version}: {cases}.\n{published.digest}")
    if packages:
        say(f"Its packages: {', '.join(packages)}.")
    say(
        "It passes its own answers." if published.checked else f"It is marked unchecked: {unchecked_because}."
    )
    _show_grading(tasks)


def _why_not_tried(challenge: Challenge, *, no_run: bool) -> str | None:
    return "--no-run was given" if no_run else why_it_cannot_be_tried(challenge)


def _recorded_wheels(client: "Client", challenge: Challenge) -> Wheels:
    try:
        earlier = client.challenges.get(challenge.slug).blueprint
    except NotFound:
        return ()
    return earlier.wheels if earlier.packages == challenge.blueprint.packages else ()


def _tried(folder: Folder, problems: Problems, *, empty_too: bool, recorded: Wheels = ()) -> Tryout:
    if folder.challenge.blueprint.has_workspace:
        note("Trying each task with its solution, with nothing and with the known cheats...")
    if folder.challenge.blueprint.packages:
        note("Getting its packages...")
    return asyncio.run(try_out(folder, problems, empty_too=empty_too, recorded=recorded))


def _tried_or_why_not(folder: Folder, recorded: Wheels) -> tuple[Tryout, str | None]:
    """No reason where every case passed an answer. Refuses a challenge that fails one."""
    problems = Problems()
    try:
        trial = _tried(folder, problems, empty_too=False, recorded=recorded)
    except (SandboxUnavailable, WorkspaceUnavailable) as problem:
        return Tryout(), f"trying it needs a sandbox. {str(problem).rstrip('. ')}"
    except PackagesUnavailable as problem:
        return Tryout(), f"this machine cannot get its packages. {str(problem).rstrip('. ')}"
    if problems.count:
        advice = "Nothing was published. Mend these, or publish it unchecked with --no-run."
        raise Refusal(problems.message(advice), code="FAILS_ITS_OWN_ANSWERS")
    return trial, _lacking_a_solution(trial) if trial.untried else None


def _lacking_a_solution(trial: Tryout) -> str:
    return "1 case has no solution" if trial.untried == 1 else f"{trial.untried:,} cases have no solution"


def _show_check(report: CheckReport) -> None:
    for problem in report.problems:
        say(str(problem))
    if report.problem_count > len(report.problems):
        say(f"and {report.problem_count - len(report.problems):,} more")
    if trial := report.trial:
        if trial.packages:
            say(f"Its packages resolve to {', '.join(trial.packages)}.")
        for task in trial.tasks:
            if sentences := " ".join(task.sentences()):
                say(f"{task.id}: {sentences}")
        if trial.solution_tried:
            say(f"The solution passes {trial.solution_passed:,} of {counted(trial.solution_tried, 'case')}.")
        if trial.expected_tried:
            cases = counted(trial.expected_tried, "case")
            say(f"The expected answer passes {trial.expected_passed:,} of {cases}.")
        if trial.untried:
            say(f"No right answer was tried: {_lacking_a_solution(trial)}.")
        ids, nothing = trial.empty_answer_passes, "Doing nothing" if trial.tasks else "An empty answer"
        tried = sum(task.nothing_passes is not None for task in trial.tasks) if trial.tasks else report.cases
        say(f"{nothing} passes {len(ids):,} of {counted(tried or 0, 'case')}{_named(ids)}")
        _show_grading(trial.tasks)
    elif report.cases:
        say(f"No answer was tried: {report.not_tried}.")
    say("No problems." if report.ok else f"{counted(report.problem_count, 'problem')}.")


def _show_grading(tasks: list[TaskFindings]) -> None:
    if tried := [task for task in tasks if task.cheats is not None]:
        open_to_cheats = [task.id for task in tried if task.cheats]
        separate = sum(task.separate for task in tried)
        say(f"A separate verifier grades {separate:,} of {counted(len(tried), 'task')}.")
        if open_to_cheats:
            say(f"A known cheat still passes {len(open_to_cheats):,}{_named(open_to_cheats)}")
        else:
            say("No known cheat passes.")


def _named(ids: list[str]) -> str:
    return f": {some_of(ids, _IDS_SHOWN)}" if ids else "."
