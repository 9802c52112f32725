"""What the audit commands print for a person."""

from typing import TYPE_CHECKING

import msgspec

from runstone.cli.output import print_json, print_table, say
from runstone.cli.wording import model_with, score_text
from runstone.engine.audit.receipt import Attested
from runstone.engine.audit.verifying import Verified
from runstone.engine.wording import counted

if TYPE_CHECKING:
    from runstone.engine.audit.findings import Finding
    from runstone.engine.audit.records import PublishedBoard
    from runstone.engine.audit.replaying import Report
    from runstone.engine.audit.timeline import Moment, Timeline

SHOWN = 20
MOMENTS_SHOWN = 60

_COUNTS = {
    "verdicts": "verdicts recomputed from the recorded answers",
    "verdicts_from_judge_replies": "of them from a judge model's recorded reply, without asking it again",
    "programs_run_again": "programs run again",
    "trials": "trials checked against their rules, and against what their episodes cite",
    "trials_run_again": "trials' commands run again",
    "trials_graded_again": "trials graded again, which needs their tests",
    "scores": "episode scores recomputed from their verdicts",
    "scores_bounded": "episode scores only checked to be possible, since private verdicts are sealed",
    "published_episodes": "episodes in run history compared, with their provenance labels",
    "published_rows": "leaderboard rows compared",
    "rows_bounded": "of those rows only checked to be possible, since a tally of theirs is sealed",
}
_GAPS = {
    "private": "rest on private content, which is withheld from this reader",
    "erased": "rest on content that was erased, on the record",
    "outside_subject": "belong to other episodes, whose content was not asked for",
    "broken_history": "follow an event that could not have happened",
    "left_out": "rest on content that the export should hold, and does not",
}


def show_attested(attested: Attested, *, as_json: bool) -> None:
    if as_json:
        return print_json({"ok": True, **msgspec.structs.asdict(attested)})
    score = "" if attested.score is None else f" with a score of {attested.score:g}"
    say(
        f"Verified: event {attested.position} of the signed log says that "
        f"{attested.episode} {attested.status}{score}."
    )
    return say(
        f"It ran {attested.model} on {attested.challenge} version {attested.challenge_version}, "
        f"{attested.provenance_level}."
    )


def show_verified(verified: Verified, *, as_json: bool = False) -> None:
    if as_json:
        return print_json({"ok": True, **msgspec.structs.asdict(verified)})
    withheld = verified.withheld
    events, streams = counted(verified.events, "event"), counted(verified.streams, "stream")
    say(f"Verified {events} in {streams} of {verified.origin}.")
    say(
        f"Contents: {verified.contents:,} checked, {withheld.private_contents:,} withheld, "
        f"{withheld.erased_contents:,} erased. Events sealed: {withheld.sealed_events:,}."
    )
    if withheld.hidden_events:
        _show_hidden(verified)
    for size in verified.extends:
        say(f"History extends the kept checkpoint of {counted(size, 'event')}.")
    for size in verified.abandoned:
        checkpoint = f"a checkpoint of {counted(size, 'event')}"
        say(f"Warning: the operator admits that this log does not extend {checkpoint}.")
    return None


def _show_hidden(verified: Verified) -> None:
    subject = "episode" if verified.subject.episode else "challenge"
    hidden = f"Events hidden: {verified.withheld.hidden_events:,}."
    if not verified.subject.challenge:
        say(f"{hidden} All of them are private trials'.")
        return
    if not verified.unmarked:
        say(f"{hidden} None of them is this {subject}'s.")
        return
    say(
        f"{hidden} Warning: {verified.unmarked:,} of them were stored before the log had marks, so this file "
        f"cannot show that they are not this {subject}'s. An export of the whole log can. No other is."
    )


def show_report(report: "Report", *, key_checked: bool, reexecuted: bool) -> None:
    show_verified(report.verified)
    if not key_checked:
        say("Who signed it was not checked: give --key for that.")
    if report.timeline:
        _show_timeline(report.timeline)
    for board in report.boards[:SHOWN]:
        _show_board(board, report)
    say()
    for name, words in _COUNTS.items():
        if report.counts[name] or name == "verdicts" or (name == "programs_run_again" and reexecuted):
            say(f"{report.counts[name]:>9,} {words}")
    as_recorded = 0 if reexecuted else report.counts["verdicts_from_recorded_output"]
    if report.not_recomputed or as_recorded:
        say("Not recomputed:")
    for gap, count in report.not_recomputed.items():
        say(f"{count:>9,} verdicts {_GAPS[gap]}")
    if as_recorded:
        say(f"{as_recorded:>9,} results of programs or tests, taken as recorded unless you give --reexecute")
    for difference in report.runtime_differences:
        say(f"This machine's sandbox is not the recorded one: {difference}.")
    _show_findings("Remark", report.remarks, report.counts["remarks"])
    _show_findings("MISMATCH", report.mismatches, report.counts["mismatches"])
    say("No mismatch." if report.ok else f"Mismatches: {report.counts['mismatches']:,}.")


def _show_findings(label: str, findings: "list[Finding]", count: int) -> None:
    for finding in findings[:SHOWN]:
        where = "" if finding.position is None else f", event {finding.position}"
        say(f"{label} in {finding.about}{where}: {finding.message}")
    if count > SHOWN:
        say(f"...and {count - SHOWN:,} more; --json lists {len(findings):,}.")


def _show_board(recomputed: "PublishedBoard", report: "Report") -> None:
    board = recomputed.board
    name = f"{board.challenge.slug} version {board.challenge.version}"
    source = f"the first {report.results_size:,} events by ranking rule {report.ranking}"
    say(f"\n{name}, {board.provenance_level}, recomputed from {source}:")
    rows = [
        (
            row.rank,
            model_with(row.model, row.harness, row.skill),
            row.owner,
            score_text(row.score),
            row.attempts,
        )
        for row in recomputed.rows[:SHOWN]
    ]
    print_table(["Rank", "Model", "Owner", "Score", "Attempts"], rows)


def _show_timeline(timeline: "Timeline") -> None:
    say(f"\n{timeline.episode}:")
    if (earlier := len(timeline.moments) - MOMENTS_SHOWN) > 0:
        say(f"({earlier:,} earlier events are not shown; --at N stops at one, and --json lists all.)")
    for moment in timeline.moments[-MOMENTS_SHOWN:]:
        began = timeline.moments[0].time_us or 0
        elapsed = f"{(moment.time_us - began) / 1e6:.3f} s" if moment.time_us else ""
        say(f"{moment.version:>6} {elapsed:>11}  {moment.type:<16} {_facts(moment)}".rstrip())
    if state := timeline.state:
        score = "no score" if state.score is None else f"score {state.score:g}"
        steps = ", ".join(f"{count} {name}" for name, count in state.steps.items() if count)
        sealed = " (sealed steps count as pending)" if state.sealed_events else ""
        say(
            f"After event {state.version}: {state.status}, {score}, {state.provenance_level}. "
            f"Steps: {steps}{sealed}."
        )


def _facts(moment: "Moment") -> str:
    if moment.event is None:
        return "(sealed)"
    facts = msgspec.to_builtins(moment.event)
    facts |= facts.pop("spec", {}) | facts.pop("totals", {})
    wanted = (
        "model owner attempt step call case_id status kind code reason by passed failed unscored stop_reason"
    )
    return " ".join(f"{name}={facts[name]}" for name in wanted.split() if name in facts)
