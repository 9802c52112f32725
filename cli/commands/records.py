"""Record a harness, check it and gate a change. These commands need no server, key or network."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter
from msgspec import UNSET, Raw
from msgspec.structs import asdict

from runstone.cli.output import AsJson, note, print_json, print_table, say
from runstone.cli.records import store, usage
from runstone.cli.records.files import explained_file_errors, json_bytes
from runstone.cli.records.formats import Evaluation, GateRecord, Run, Significance
from runstone.cli.records.numbers import parse_number
from runstone.cli.records.wording import ending, revision
from runstone.engine.errors import InvalidInput
from runstone.engine.wording import counted

T = TypeVar("T")

Timeout = Annotated[float, Parameter(help="Seconds until the command is ended, at most 86400.")]
Increase = Annotated[str | None, Parameter(help="Also fail if it rose by more than this many percent.")]


def run(
    *,
    command: Annotated[str, Parameter(help="The harness, as a command for your shell.")],
    label: Annotated[str | None, Parameter(help="A name to use in place of the run's id.")] = None,
    timeout: Timeout = 900,
    model: Annotated[str | None, Parameter(help="Record each call to this PROVIDER:NAME.")] = None,
    replay: Annotated[str | None, Parameter(help="Answer each call from this run's record.")] = None,
    max_cost: Annotated[float | None, Parameter(help="US dollars after which --model is refused.")] = None,
    as_json: AsJson = False,
) -> int:
    from runstone.cli.records.recorder import record_run

    if model is not None and replay is not None:
        raise InvalidInput("Give --model or --replay, not both. A replay has the model of its record.")
    if max_cost is not None and (model is None or not 0 < max_cost < 1e9):
        raise InvalidInput("--max-cost must be more than 0, and goes with --model.")
    with explained_file_errors():
        gateway = None
        if model is not None or replay is not None:
            from runstone.cli.records.local_gateway import LocalGateway

            gateway = LocalGateway(model, replay, max_cost)
        record = record_run(command, label=label, timeout=timeout, keep_stdout=as_json, gateway=gateway)
    if record.gateway_error:
        with suppress(BrokenPipeError):
            note(f"error: {record.gateway_error}")
    _announce(
        record, f"Recorded {_name(record)}: the harness {ending(record)}.{_calls_made(record)}", as_json
    )
    return 0 if record.status == "succeeded" else 1


def evaluate(
    *,
    command: Annotated[str, Parameter(help="The check, as a command for your shell. Exit 0 is a pass.")],
    run: Annotated[str | None, Parameter(help="A run's id or label. The default is the latest run.")] = None,
    score: Annotated[
        str | None, Parameter(help="A score from 0 to 100. The verdict stays the check's.")
    ] = None,
    results: Annotated[
        Path | None, Parameter(help="A file of per-case results, read after the check.")
    ] = None,
    max_score: Annotated[
        str | None, Parameter(help="Full marks for a case in --results, if not 100.")
    ] = None,
    timeout: Timeout = 900,
    as_json: AsJson = False,
) -> int:
    from runstone.cli.records.recorder import ResultsFile, record_evaluation

    given_score = None if score is None else parse_number(score, "--score")
    if given_score is not None and not 0 <= given_score <= 100:
        raise InvalidInput(f"--score must be from 0 to 100, not {score}.")
    full_marks = None if max_score is None else parse_number(max_score, "--max-score")
    if full_marks is not None and (full_marks <= 0 or results is None):
        raise InvalidInput("--max-score must be more than 0, and goes with --results.")

    with explained_file_errors():
        subject = store.find_run(run)
        if subject.status not in ("succeeded", "running"):
            note(f"note: this run's harness {ending(subject)}, so the check may see older files.")
        if not store.is_latest(subject):
            note("note: a later run may have changed this folder, and the check sees it as it is now.")
        record = record_evaluation(
            subject,
            command,
            score=given_score,
            results=ResultsFile(results, full_marks) if results else None,
            timeout=timeout,
            keep_stdout=as_json,
        )
    if record.results_error:
        raise InvalidInput(f"{record.results_error}\nThe run has no score until it is evaluated again.")
    _announce(record, f"Evaluated {_name(subject)}: the check {ending(record)}. {_worth(record)}", as_json)
    return 0 if record.passed else 1


def compare(
    *,
    baseline: Annotated[str, Parameter(help="A run's id or label.")],
    candidate: Annotated[str, Parameter(help="A run's id or label.")],
    min_delta: Annotated[
        str, Parameter(help="The least that the score must rise. It can be negative.")
    ] = "0",
    significance: Annotated[Significance | None, Parameter(help="Also gate on the paired test.")] = None,
    require_all_cases: Annotated[bool, Parameter(help="Also fail if a baseline case is missing.")] = False,
    max_calls_increase: Increase = None,
    max_tokens_increase: Increase = None,
    max_cost_increase: Increase = None,
    markdown: Annotated[Path | None, Parameter(help="Write a Markdown report to this file.")] = None,
    junit: Annotated[Path | None, Parameter(help="Write a JUnit XML report to this file.")] = None,
    as_json: AsJson = False,
) -> int:
    from runstone.cli.records import gate, reports

    minimum = parse_number(min_delta, "--min-delta")
    given = zip(usage.MEASURES, (max_calls_increase, max_tokens_increase, max_cost_increase), strict=True)
    max_increases = {
        measure: parse_number(text.removesuffix("%"), f"--max-{measure}-increase")
        for measure, text in given
        if text is not None
    }
    with explained_file_errors():
        comparison = gate.decide(
            gate.find_evaluated(baseline),
            gate.find_evaluated(candidate),
            min_delta=minimum,
            significance=significance,
            require_all_cases=require_all_cases,
            max_increases=max_increases,
        )
        store.save(comparison)
        for path, report in ((markdown, reports.as_markdown), (junit, reports.as_junit)):
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(report(comparison), encoding="utf-8")
    if as_json:
        _print_exactly(comparison)
    else:
        say(reports.as_text(comparison))
    return 0 if comparison.passed else 1


def records(
    *,
    limit: Annotated[int, Parameter(help="How many runs and comparisons to list, newest first.")] = 20,
    as_json: AsJson = False,
) -> int:
    if limit < 1:
        raise InvalidInput("--limit must be at least 1.")
    with explained_file_errors():
        runs = list(_readable(islice(store.run_paths(), limit), _run_and_evaluation))
        paths = store.comparison_paths()[:limit]
        comparisons = list(_readable(paths, lambda path: store.read(path, GateRecord)))
    if as_json:
        listed = [_fields(record) | {"evaluation": evaluation} for record, evaluation in runs]
        _print_exactly({"runs": listed, "comparisons": comparisons})
        return 0
    if runs:
        headers = ("Run", "Label", "Started", "Status", "Check", "Score", "Revision")
        print_table(headers, (_run_row(*pair) for pair in runs))
    else:
        say("No run is recorded in this folder.")
    if comparisons:
        say()
        print_table(
            ("Comparison", "Baseline", "Candidate", "Delta", "Gate"), map(_comparison_row, comparisons)
        )
    return 0


def _announce(record: Run | Evaluation, sentence: str, as_json: bool) -> None:
    if as_json:
        _print_exactly(record)
    else:
        with suppress(BrokenPipeError):
            note(sentence)


def _print_exactly(value: object) -> None:
    print_json(Raw(json_bytes(value)))


def _name(record: Run) -> str:
    return f"{record.id} ({record.label})" if record.label else record.id


def _fields(record: Run) -> dict[str, object]:
    return {name: value for name, value in asdict(record).items() if value is not UNSET}


def _calls_made(record: Run) -> str:
    if (totals := usage.totals_of(record)) is None:
        return ""
    if not totals.calls and not record.gateway_error:
        return " No call came through the gateway. Does the harness set a base URL of its own?"
    return f" {'Replayed' if record.replay_of else 'It made'} {usage.in_words(totals)}."


def _worth(record: Evaluation) -> str:
    if record.score is None:
        return "It has no score."
    cases = (
        f", with {tally.passed:,} of {counted(tally.total, 'case')} passed" if (tally := record.cases) else ""
    )
    return f"The score is {record.score:f}{cases}."


def _readable(paths: Iterable[Path], read: Callable[[Path], T]) -> Iterator[T]:
    for path in paths:
        try:
            yield read(path)
        except InvalidInput as problem:
            note(f"note: {problem.message}")


def _run_and_evaluation(path: Path) -> tuple[Run, Evaluation | None]:
    record = store.read_execution(path, Run)
    return record, store.latest_evaluation(record)


def _run_row(record: Run, evaluation: Evaluation | None) -> tuple[object, ...]:
    started = f"{record.started_at.astimezone():%Y-%m-%d %H:%M}"
    check, score = (evaluation.status, evaluation.score) if evaluation else (None, None)
    return record.id, record.label, started, record.status, check, score, revision(record.git)


def _comparison_row(comparison: GateRecord) -> tuple[object, ...]:
    names = (side.label or side.run_id for side in (comparison.baseline, comparison.candidate))
    return comparison.id, *names, f"{comparison.delta:+f}", "passed" if comparison.passed else "failed"
