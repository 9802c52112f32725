"""Decides whether a candidate may replace a baseline, and says what makes the two less comparable."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from runstone.cli.records import store
from runstone.cli.records.cases import count_cases, load_cases, told_apart
from runstone.cli.records.formats import Condition, Evaluation, GateRecord, GateSide, Run, Significance
from runstone.cli.records.numbers import as_decimal
from runstone.cli.records.usage import Measure, bounded, totals_of
from runstone.cli.records.wording import ending, interval
from runstone.cli.wording import some_of
from runstone.engine.domain.ranking.pairing import CaseResult, Pairing, pair_results
from runstone.engine.errors import InvalidInput
from runstone.engine.wording import counted


class Evaluated(NamedTuple):
    run: Run
    evaluation: Evaluation
    score: Fraction
    cases: list[CaseResult] | None


def find_evaluated(reference: str) -> Evaluated:
    """Takes the run's latest evaluation. An earlier one never stands in for one that has no score."""
    run = store.find_run(reference)
    evaluation = store.latest_evaluation(run)
    advice = f"Run `runstone evaluate --run {run.id} --command CMD`."
    if evaluation is None:
        raise InvalidInput(f"The run '{reference}' has not been evaluated. {advice}")
    if evaluation.exact_score is None:
        cause = evaluation.results_error or f"Its check {ending(evaluation)}."
        raise InvalidInput(f"The run '{reference}' has no score. {cause}\n{advice}")
    cases = load_cases(evaluation)
    # Runstone 0.1 recorded such scores.
    if cases and count_cases(cases) != evaluation.cases:
        raise InvalidInput(
            f"The score of '{reference}' took equal ids of different tasks as one case. {advice}"
        )
    return Evaluated(run, evaluation, Fraction(evaluation.exact_score), cases)


def decide(
    baseline: Evaluated,
    candidate: Evaluated,
    *,
    min_delta: Decimal,
    significance: Significance | None,
    require_all_cases: bool,
    max_increases: dict[Measure, Decimal],
) -> GateRecord:
    delta = candidate.score - baseline.score
    before, after = told_apart(baseline.cases or [], candidate.cases or [])
    baseline, candidate = baseline._replace(cases=before or None), candidate._replace(cases=after or None)
    pairing = pair_results(before, after) if before and after else None
    conditions = [_candidate_passes(candidate), _delta_suffices(delta, min_delta)]
    if require_all_cases:
        conditions.append(_no_case_is_missing(baseline, candidate))
    if significance:
        conditions.append(_is_significant(significance, pairing, candidate))
    conditions += [bounded(*limit, baseline.run, candidate.run) for limit in max_increases.items()]
    return GateRecord(
        id=store.new_id("cmp_"),
        created_at=datetime.now(UTC),
        passed=all(condition.met for condition in conditions),
        baseline=_side(baseline),
        candidate=_side(candidate),
        delta=as_decimal(delta),
        min_delta=min_delta,
        conditions=conditions,
        warnings=list(_warnings(baseline, candidate, pairing)),
        cases=pairing,
    )


def _side(side: Evaluated) -> GateSide:
    run = side.run
    return GateSide(
        run.id,
        side.evaluation.id,
        run.label,
        side.evaluation.passed,
        as_decimal(side.score),
        run.git,
        totals_of(run),
    )


def _candidate_passes(candidate: Evaluated) -> Condition:
    detail = f"The candidate's check {ending(candidate.evaluation)}."
    return Condition("candidate_passes", candidate.evaluation.passed, detail)


def _delta_suffices(delta: Fraction, min_delta: Decimal) -> Condition:
    detail = f"The score changed by {as_decimal(delta):+f}, and the minimum is {min_delta:+f}."
    return Condition("min_delta", delta >= Fraction(min_delta), detail)


def _no_case_is_missing(baseline: Evaluated, candidate: Evaluated) -> Condition:
    """Otherwise a harness could raise its mean by dropping the cases that it fails."""
    if baseline.cases is None and baseline.evaluation.passed:
        raise InvalidInput("--require-all-cases needs the baseline's cases. Evaluate it with --results.")
    present = {case.case_id for case in candidate.cases or ()}
    if missing := sorted({case.case_id for case in baseline.cases or ()} - present):
        detail = f"The candidate has no result for {counted(len(missing), 'case')}: {some_of(missing)}."
    else:
        detail = "The candidate has a result for each of the baseline's cases."
    return Condition("no_missing_cases", not missing, detail)


def _is_significant(wanted: Significance, pairing: Pairing | None, candidate: Evaluated) -> Condition:
    if pairing is None or pairing.difference is None:
        if not candidate.evaluation.passed:
            return Condition("significance", False, "There are no paired cases to test.")
        raise InvalidInput("--significance needs cases that both runs share. Evaluate each with --results.")
    difference = pairing.difference
    if wanted == "better":
        met = difference.significant and difference.mean > 0
        finding = "is significantly better" if met else "is not significantly better"
    else:
        met = not (difference.significant and difference.mean < 0)
        finding = "is not significantly worse" if met else "is significantly worse"
    return Condition("significance", met, f"The candidate {finding}: {interval(difference)}.")


def _warnings(baseline: Evaluated, candidate: Evaluated, pairing: Pairing | None) -> Iterator[str]:
    if baseline.run.id == candidate.run.id:
        yield "The baseline and the candidate are the same run."
    if baseline.run.model and candidate.run.model and baseline.run.model != candidate.run.model:
        yield f"The models differed: {baseline.run.model} and {candidate.run.model}."
    if changed := _changed(baseline.run.challenge_files, candidate.run.challenge_files):
        yield f"The challenge files differed between the two runs: {changed}."
    before, after = baseline.evaluation.command, candidate.evaluation.command
    if before != after:
        yield f"The check commands differed: '{before}' and '{after}'."
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        if changed := _changed(side.run.challenge_files, side.evaluation.challenge_files):
            yield f"The challenge files changed between the {name}'s run and its check: {changed}."
        if side.run.status != "succeeded":
            yield f"The {name}'s harness {ending(side.run)}, so its check may have seen older files."
    if (baseline.cases is None) != (candidate.cases is None):
        yield f"Only the {'baseline' if baseline.cases else 'candidate'} has per-case results."
    if pairing and (pairing.only_in_baseline or pairing.only_in_candidate):
        yield (
            f"The scores cover different cases: {len(pairing.only_in_baseline)} only in the baseline, "
            f"and {len(pairing.only_in_candidate)} only in the candidate."
        )


def _changed(before: dict[str, str], after: dict[str, str]) -> str:
    return ", ".join(name for name in before | after if before.get(name) != after.get(name))
