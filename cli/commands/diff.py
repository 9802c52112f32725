"""Comparing two episodes, case by case."""

from collections.abc import Sequence

from runstone.api.views.diff import DEFAULT_CHANGES, CaseCounts, EpisodeDiff
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, print_table, say
from runstone.cli.tags import print_differences_by_tag
from runstone.cli.wording import model_with, score_text
from runstone.engine.domain.ranking.pairing import CaseChange


def diff(
    baseline: str,
    candidate: str,
    /,
    *,
    vary: tuple[str, ...] = (),
    limit: int = DEFAULT_CHANGES,
    as_json: AsJson = False,
) -> int:
    """Compare two episodes, case by case. Exits 1 if they are not comparable.

    Parameters
    ----------
    vary
        What is being compared, and so may differ: model, settings, environment, cases or scope.
    limit
        The most regressions, and improvements, to list.
    """
    with connect() as client:
        found = client.diff.get(baseline, candidate, vary=vary, limit=limit)
    print_json(found) if as_json else _print_diff(found)
    return 0 if found.comparable else 1


def _print_diff(found: EpisodeDiff) -> None:
    for role, episode in (("Baseline ", found.baseline), ("Candidate", found.candidate)):
        score = "no score" if episode.score is None else f"score {score_text(episode.score)}"
        flag = ", disqualified" if episode.disqualified_for else ""
        model = model_with(episode.model, episode.harness, episode.skill)
        say(f"{role}  {episode.id}  {model}, {episode.status}, {score}{flag}")
    if found.differences:
        say()
        rows = [(each.aspect, each.baseline, each.candidate) for each in found.differences]
        print_table(["Differs in", "Baseline", "Candidate"], rows)
    print_differences_by_tag(found.by_tag)
    counts = found.counts
    _print_changes("Regressed", found.regressions, counts.regressed)
    _print_changes("Improved", found.improvements, counts.improved)
    say()
    if counts != CaseCounts():
        say(f"Cases: {counts.regressed} regressed, {counts.improved} improved, {counts.unchanged} unchanged.")
    if counts.unpaired:
        say(f"Left out: {counts.unpaired} with a verdict that you can see on one side only.")
    if counts.replaced:
        say(f"Left out: {counts.replaced} with the same id, but another question or answer.")
    say(_conclusion(found))


def _print_changes(title: str, changes: Sequence[CaseChange], count: int) -> None:
    if not changes:
        return
    say()
    rows = [
        (each.case_id, score_text(each.baseline_score), score_text(each.candidate_score)) for each in changes
    ]
    print_table([title, "Baseline", "Candidate"], rows)
    if count > len(changes):
        say(f"... and {count - len(changes)} more. --limit {count} shows them all.")


def _conclusion(found: EpisodeDiff) -> str:
    if not found.comparable:
        if not any(each.blocks for each in found.differences):
            return f"Not comparable. {found.why_not}"
        names = ",".join(
            each.aspect for each in found.differences if each.blocks or each.aspect in found.vary
        )
        return f"Not comparable. {found.why_not} If that is what you are comparing, add --vary {names}."
    if (difference := found.difference) is None:
        return "No case has a verdict on both sides, so there is no difference to measure."
    direction = "better" if difference.mean > 0 else "worse"
    reading = f"The candidate is {direction}." if difference.significant else "This could be chance."
    return (
        f"Difference: {difference.mean:+.2f} points, 95% interval {difference.low:+.2f} to"
        f" {difference.high:+.2f}, p = {difference.p_value:.2g}. {reading}"
    )
