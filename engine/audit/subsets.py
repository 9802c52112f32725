"""Checks that a subset names cases that its challenge has, and judges those alone."""

from itertools import pairwise

from runstone.engine.domain import events
from runstone.engine.domain.challenge import Challenge
from runstone.engine.domain.events.catalog import ChallengePublished
from runstone.engine.domain.subset import ordinals_of


def is_possible(created: events.Created, published: ChallengePublished) -> bool:
    spec, places = created.spec, created.public_places
    if (subset := spec.subset) is None:
        return not places
    private = published.cases - published.public_cases if spec.runner == "platform" else 0
    return (
        spec.regrade is None
        and len(places) == subset.public_cases
        and all(one < next_ for one, next_ in pairwise((-1, *places, published.public_cases)))
        and 0 <= subset.private_cases <= private
    )


def chosen_ids(challenge: Challenge, created: events.Created, private: tuple[int, ...] | None) -> set[str]:
    """Where the export lacks the `private` places, any private case could be among them."""
    ids: set[str] = set()
    wanted = {"public": set(created.public_places), "private": None if private is None else set(private)}
    for visibility, ordinals in ordinals_of(challenge).items():
        places = wanted[visibility]
        ids.update(challenge.cases[at].id for n, at in enumerate(ordinals) if places is None or n in places)
    return ids
