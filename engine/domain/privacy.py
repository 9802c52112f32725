"""Who may read what. Every route, page, stream, trace, receipt and export asks here.

Each stream has a keeper, who reads all of it, as operators do: the challenge's owner for a challenge, its
episodes and their trials, and the submitter for a submission. Others get what an event's row makes public.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, assert_never

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.episode import causes
from runstone.engine.domain.episode.provenance import scope_of
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.events import Event, released
from runstone.engine.domain.events.registry import BY_SHAPE, Privacy
from runstone.engine.domain.ranking.rows import Row
from runstone.engine.domain.ranking.tags import Groups, groups_of
from runstone.engine.domain.small_groups import SMALLEST_GROUP, Cells
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.judging.versions import gives_part_marks

_SHOWN_IN_PART: dict[type[Event], tuple[str, ...]] = {
    events.Judged: ("step", "case_id", "private", "kind", "points", "sandbox_status"),
    released.Completed1: ("totals",),
    released.Failed1: ("stop_reason", "message"),
    released.Cancelled1: ("by", "force"),
}


def reads_everything(user: str, *, operator: bool, keeper: str) -> bool:
    return operator or user == keeper


def may_have_a_network(harness_owner: str, user: str, *, operator: bool, keeper: str) -> bool:
    """On private cases, a harness with a network could send them to whoever wrote it."""
    return reads_everything(user, operator=operator, keeper=keeper) and harness_owner in (user, keeper)


def has_private_facts(event: Event) -> bool:
    """Whether even the event's body is the keeper's alone. An export seals it, and no receipt holds it."""
    return _is_private(BY_SHAPE[type(event)].facts, event)


def has_private_content(event: Event) -> bool:
    return _is_private(BY_SHAPE[type(event)].content, event)


def tag_groups(
    cases: Sequence[Case], public_tags: Collection[str], *, sees_everything: bool, part_marks: bool
) -> Groups:
    """The groups whose scores a reader may see.

    For others, a group keeps its private cases only under a public tag, and only if they are enough by
    themselves: anyone can subtract its public ones. Part marks stay private even once verdicts are shown,
    so then no difference between groups may single out a few cases either.
    """
    if sees_everything:
        return groups_of(cases)
    is_private = [case.visibility == "private" for case in cases]
    cells, shown = Cells([index for index, each in enumerate(is_private) if each]), Groups()
    for name, values in groups_of(cases).items():
        for value, group in values.items():
            private = [index for index in group if is_private[index]]
            is_open = name in public_tags and len(private) >= SMALLEST_GROUP
            is_whole = is_open and (not part_marks or cells.split(private))
            if seen := group if is_whole else [index for index in group if not is_private[index]]:
                shown.setdefault(name, {})[value] = seen
    return shown


def sees_private_groups(row: Row, *, sees_everything: bool) -> bool:
    """A stopped run may have drawn one task of a group, whose verdict the change in its score would give."""
    return sees_everything or not row.stopped_draws


class Access(NamedTuple):
    """One reader's view of one episode."""

    summary: Summary
    sees_everything: bool

    @property
    def sees_private_verdicts(self) -> bool:
        """A private step's case id, verdict and sandbox status, which anyone has once it completes.

        Not in a subset, where they would tell which private cases share a tag with its public ones.
        """
        return self.sees_everything or (self.summary.status == "completed" and not self.summary.spec.subset)

    @property
    def sees_totals(self) -> bool:
        """Running totals would give away private verdicts, and private answers' sizes, one at a time."""
        spec = self.summary.spec
        is_public = not spec.subset.private_cases if spec.subset else scope_of(spec) == "public_suite"
        return self.sees_everything or self.summary.status == "completed" or is_public

    @property
    def sees_exact_totals(self) -> bool:
        return not (self.summary.spec.harness and self._misses_private_steps)

    @property
    def sees_cost(self) -> bool:
        """Exactly. What was spent on responses that broke off may be the cost of one private call."""
        misses_a_loss = self.summary.lost_spending.cost_nanodollars and self._misses_private_steps
        return self.sees_totals and self.sees_exact_totals and not misses_a_loss

    @property
    def _misses_private_steps(self) -> bool:
        settled = self.summary.settled
        return not self.sees_everything and bool(settled.private or settled.private_failures)

    def sees_harness_output(self, user: str) -> bool:
        """Of a trial that the reader sees. What a harness prints, or its `install`, may quote its source."""
        harness = self.summary.spec.harness
        return self.sees_everything or (harness is not None and harness.owner == user)

    def sees_whole(self, event: Event) -> bool:
        return self.sees_everything or not has_private_facts(event)

    def sees_content(self, event: Event) -> bool:
        return self.sees_everything or not (has_private_facts(event) or has_private_content(event))

    def sees_at_all(self, event: Event) -> bool:
        is_revealed = isinstance(event, events.Judged) and self.sees_private_verdicts
        return is_revealed or self.sees_whole(event) or isinstance(event, released.Ending1)

    def sees_case(self, case: Case) -> bool:
        return self.sees_everything or case.visibility == "public"

    def sees_score(self, judged: events.Judged) -> bool:
        """A part mark says more than the verdict does: it gives away the marks that make it up."""
        if self.sees_whole(judged):
            return True
        return self.sees_private_verdicts and not gives_part_marks(self.summary.spec.judge)

    def tag_groups(self, cases: Sequence[Case], public_tags: Collection[str]) -> Groups:
        return tag_groups(
            cases,
            public_tags if self.sees_private_verdicts else (),
            sees_everything=self.sees_everything,
            part_marks=gives_part_marks(self.summary.spec.judge),
        )

    def failures(self) -> Counter[str]:
        """Unscored steps by cause. Why a provider refused a private prompt would tell of its size."""
        settled = self.summary.settled
        counts = Counter(settled.public_failures)
        for code, steps in settled.private_failures.items():
            plain = code.removeprefix(causes.JUDGE_PREFIX)
            if self.sees_everything or plain in causes.OF_THE_PROVIDER | causes.OF_THE_PLATFORM:
                counts[code] += steps
            elif plain in causes.OF_THE_REQUEST:
                counts[code.removesuffix(plain) + "bad_request"] += steps
            else:
                counts[causes.WITHHELD] += steps
        return counts

    def facts_of(self, event: Event) -> dict[str, Any] | None:
        """As much of the event as this reader may see. None where that is nothing."""
        if not self.sees_at_all(event):
            return None
        facts: dict[str, Any] = msgspec.to_builtins(event)
        if self.sees_whole(event):
            return facts
        facts = {name: fact for name, fact in facts.items() if name in _SHOWN_IN_PART[type(event)]}
        return (
            facts | {"points": None}
            if isinstance(event, events.Judged) and not self.sees_score(event)
            else facts
        )


def _is_private(privacy: Privacy, event: Any) -> bool:
    match privacy:
        case "as_flagged":
            return bool(event.private)
        case "public":
            return False
        case "private":
            return True
        case "with_marks":
            return any(points % FULL_POINTS for points in event.task_points)
        case _:
            assert_never(privacy)
