"""Records a run of a harness, and a check of that run."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from runstone.cli.records import store
from runstone.cli.records.cases import count_cases, mean_score, save_cases
from runstone.cli.records.formats import Evaluation, Run
from runstone.cli.records.numbers import as_decimal
from runstone.cli.records.shell import catching_interruptions, execute
from runstone.cli.records.surroundings import git_state, hash_challenge_files
from runstone.engine.errors import InvalidInput

if TYPE_CHECKING:
    from runstone.cli.records.local_gateway import LocalGateway

MAX_TIMEOUT_SECONDS = 86_400
MAX_LABEL_LENGTH = 200
_FILE_CLOCK_LAG_SECONDS = 0.02  # File times come from a coarser clock than `started_at`.


class ResultsFile(NamedTuple):
    path: Path
    max_score: Decimal | None


def record_run(
    command: str, *, label: str | None, timeout: float, keep_stdout: bool, gateway: "LocalGateway | None"
) -> Run:
    if label is not None:
        _check_label(label)
    run_id = store.new_id(store.RUN_PREFIX)
    folder = store.run_folder(run_id)
    run = Run(id=run_id, label=label, **_beginning(command, timeout, folder))
    with catching_interruptions() as interruptions, store.recording(folder):
        (folder / "output").mkdir()
        with ExitStack() as serving:
            variables = _variables(run)
            if gateway:
                run = gateway.opened(run)
                variables |= serving.enter_context(gateway.serving(run))
            store.save(run)
            run = execute(run, variables, interruptions, keep_stdout=keep_stdout)
        run = gateway.closed(run) if gateway else run
        store.save(run)
    return run


def record_evaluation(
    run: Run,
    command: str,
    *,
    score: Decimal | None,
    results: ResultsFile | None,
    timeout: float,
    keep_stdout: bool,
) -> Evaluation:
    if run.status == "running":
        raise InvalidInput(f"{run.id} is still running. Wait for it, or name another run with --run.")
    evaluation_id = store.new_id("eval_")
    folder = store.evaluation_folder(run.id, evaluation_id)
    evaluation = Evaluation(id=evaluation_id, run_id=run.id, **_beginning(command, timeout, folder))
    variables = _variables(run) | {
        "RUNSTONE_RUN_STDOUT": str(Path(run.stdout_log).absolute()),
        "RUNSTONE_RUN_STDERR": str(Path(run.stderr_log).absolute()),
    }
    with catching_interruptions() as interruptions, store.recording(folder):
        store.save(evaluation)
        earlier_write = _last_write(results.path) if results else None
        evaluation = execute(evaluation, variables, interruptions, keep_stdout=keep_stdout)
        # A check that the user stopped has no verdict. A zero would make an easy baseline.
        if evaluation.status != "interrupted":
            passed = evaluation.status == "succeeded"
            evaluation = _scored(replace(evaluation, passed=passed), Fraction(100 * passed))
            if results:
                evaluation = _with_results(evaluation, run, results, earlier_write)
            if score is not None and not evaluation.results_error:
                evaluation = _scored(evaluation, Fraction(score))
        store.save(evaluation)
    return evaluation


def _with_results(
    evaluation: Evaluation, run: Run, results: ResultsFile, earlier_write: float | None
) -> Evaluation:
    """Reads the file only if it can be this run's: one left by another run would give that run's score."""
    from runstone.cli.records.results_file import read_results

    written = _last_write(results.path)
    began = run.started_at.timestamp() - _FILE_CLOCK_LAG_SECONDS
    by_check = written is not None and written != earlier_write
    by_harness = written is not None and began <= written <= store.path_of(run).stat().st_mtime
    if evaluation.status == "timeout" or not (evaluation.passed or by_check or by_harness):
        return evaluation
    try:
        if written is None:
            raise InvalidInput(f"The check passed, but there is no file {results.path}.")
        if not by_check and written < began:
            raise InvalidInput(f"{results.path} is older than the run, so it cannot hold that run's results.")
        if not (by_check or by_harness or store.is_latest(run)):
            raise InvalidInput(f"{results.path} was written after this run, and may be a later run's.")
        cases = read_results(results.path, results.max_score)
    except InvalidInput as problem:
        return replace(evaluation, score=None, exact_score=None, results_error=problem.message)
    save_cases(evaluation, cases)
    return _scored(replace(evaluation, cases=count_cases(cases)), mean_score(cases))


def _scored(evaluation: Evaluation, score: Fraction) -> Evaluation:
    return replace(evaluation, score=as_decimal(score), exact_score=str(score))


def _beginning(command: str, timeout: float, folder: Path) -> dict[str, Any]:
    if not command.strip():
        raise InvalidInput("--command is empty.")
    if os.fsencode(command).decode(errors="replace") != command:
        raise InvalidInput("--command is not valid UTF-8. Put it in a script, and run that.")
    if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise InvalidInput(f"--timeout must be more than 0 and at most {MAX_TIMEOUT_SECONDS:,} seconds.")
    return {
        "command": command,
        "timeout_seconds": timeout,
        "stdout_log": str(folder / "stdout.log"),
        "stderr_log": str(folder / "stderr.log"),
        "git": git_state(),
        "challenge_files": hash_challenge_files(),
        "started_at": datetime.now(UTC),
    }


def _check_label(label: str) -> None:
    if not (label.strip() and label.isprintable() and len(label) <= MAX_LABEL_LENGTH):
        raise InvalidInput(f"--label must be 1 to {MAX_LABEL_LENGTH} printable characters.")
    if store.is_run_id(label):
        raise InvalidInput("--label has the form of a run's id, so the two could not be told apart.")


def _variables(run: Run) -> dict[str, str]:
    output = store.run_folder(run.id).absolute() / "output"
    return {"RUNSTONE_RUN_ID": run.id, "RUNSTONE_OUTPUT_DIR": str(output)}


def _last_write(path: Path) -> float | None:
    return path.stat().st_mtime if path.is_file() else None
