"""Phrases that the terminal and the reports share."""

from runstone.cli.records.formats import CommandRecord, Git
from runstone.engine.domain.ranking.statistics import PairedDifference


def ending(execution: CommandRecord) -> str:
    """Completes a sentence such as "The harness ..."."""
    match execution.status:
        case "running":
            return "is still running"
        case "lost":
            return "was not recorded to its end"
        case "timeout":
            return f"timed out after {execution.timeout_seconds:g} s"
        case "interrupted":
            return f"was interrupted by {execution.signal}"
        case "succeeded":
            return "succeeded"
        case "failed" if execution.exit_code == 0:
            return "exited with 0, but its run failed"
        case "failed" if execution.signal:
            return f"was killed by {execution.signal}"
        case "failed":
            return f"failed with exit code {execution.exit_code}"


def revision(git: Git | None) -> str:
    if git is None:
        return "-"
    return (git.revision or "unborn")[:8] + (" (dirty)" if git.dirty else "")


def interval(difference: PairedDifference) -> str:
    return f"95% interval {difference.low:+.2f} to {difference.high:+.2f}, p = {difference.p_value:.2g}"
