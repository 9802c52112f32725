"""Which of a challenge's cases a subset holds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.domain.case import Case, Visibility
from runstone.engine.domain.challenge import Challenge, group_into_tasks
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

VALUES_SUGGESTED = 10

# For each visibility, where its cases stand among all the challenge's.
Ordinals = Mapping[Visibility, Sequence[int]]


class Places(NamedTuple):
    """A case's place counts only those of its own visibility, so the public ones tell nothing of the rest."""

    public: tuple[int, ...]
    private: tuple[int, ...]


class Wanted(NamedTuple):
    """A case must meet every condition that is given: for a tag, any one of its values."""

    ids: Collection[str] | None
    tags: Mapping[str, Collection[str]]
    failed: Collection[str] | None
    limit: int | None


def choose_places(challenge: Challenge, wanted: Wanted, *, public_only: bool) -> Places:
    """Under `public_only`, neither the result nor a refusal depends on any private case."""
    offered = tuple(case for case in challenge.cases if not public_only or case.visibility == "public")
    kind = "public case" if public_only else "case"
    if not offered:
        raise InvalidInput("Your subset can hold only public cases, and this challenge has none.")
    if fault := next(_unknown_names(offered, wanted, kind), None):
        raise InvalidInput(fault)
    # Part of a task could pass where the whole would not.
    by_task = challenge.scoring == "task"
    units = group_into_tasks(replace(challenge, cases=offered)) if by_task else [[case] for case in offered]
    matching = (unit for unit in units if any(_is_wanted(case, wanted) for case in unit))
    if not (ids := {case.id for case in chain.from_iterable(islice(matching, wanted.limit))}):
        none_failed = wanted.failed is not None and not any(case.id in wanted.failed for case in offered)
        reason = "failed in that episode" if none_failed else "meets all of those conditions"
        raise InvalidInput(f"No {kind} {reason}.", code="EMPTY_SUBSET")

    def places(visibility: Visibility) -> tuple[int, ...]:
        alike = (case for case in offered if case.visibility == visibility)
        return tuple(place for place, case in enumerate(alike) if case.id in ids)

    return Places(places("public"), places("private"))


def ordinals_of(challenge: Challenge) -> Ordinals:
    ordinals: dict[Visibility, list[int]] = {"public": [], "private": []}
    for ordinal, case in enumerate(challenge.cases):
        ordinals[case.visibility].append(ordinal)
    return ordinals


def tasks_at(challenge: Challenge, ordinals: Ordinals, places: Places) -> list[list[Case]]:
    """As the subset's episode numbers them.

    The public cases come first, or the gaps in their steps' numbers would tell which private ones it holds.
    """
    chosen = [ordinals["public"][place] for place in places.public]
    chosen += [ordinals["private"][place] for place in places.private]
    return group_into_tasks(replace(challenge, cases=tuple(challenge.cases[at] for at in chosen)))


def _is_wanted(case: Case, wanted: Wanted) -> bool:
    return all(ids is None or case.id in ids for ids in (wanted.ids, wanted.failed)) and all(
        case.tags.get(name) in values for name, values in wanted.tags.items()
    )


def _unknown_names(offered: Sequence[Case], wanted: Wanted, kind: str) -> Iterator[str]:
    """A misspelt name would otherwise give a smaller subset without a word."""
    for case_id in sorted(set(wanted.ids or ()).difference(case.id for case in offered)):
        yield f"There is no {kind} {quoted(case_id)}."
    for name, values in wanted.tags.items():
        known = {case.tags[name] for case in offered if name in case.tags}
        if not known:
            yield f"No {kind} has the tag {quoted(name)}.{_listed({n for c in offered for n in c.tags})}"
        for value in sorted(set(values) - known):
            yield f"No {kind} has {quoted(value)} for the tag {quoted(name)}.{_listed(known)}"


def _listed(known: set[str]) -> str:
    more = ", ..." if len(known) > VALUES_SUGGESTED else "."
    return f" They have: {', '.join(sorted(known)[:VALUES_SUGGESTED])}{more}" if known else ""
