"""Who may read what. Every route, stream, trace and export asks here.

Each stream has a keeper, who reads all of it, as operators do: the challenge's owner for a challenge and for
its episodes, and the submitter for a submission. Others get no private result and no private content.
"""

from runstone.engine.domain import events
from runstone.engine.domain.events import catalog


def reads_everything(user: str, *, operator: bool, keeper: str) -> bool:
    return operator or user == keeper


def is_private_result(event: events.Event) -> bool:
    """Whether even the event's facts are the keeper's alone: they hold sizes, times and early verdicts."""
    return isinstance(event, events.Result) and event.private


def has_private_content(event: events.Event) -> bool:
    if isinstance(event, events.Result | catalog.ChallengePartStored):
        return event.private
    # A rejudging's judge may be a checker program.
    return isinstance(event, events.Created | catalog.Submitted)


def reveals_private_verdicts(status: str) -> bool:
    """From then on, anyone may see a private step's case id, verdict and sandbox status."""
    return status == "completed"
