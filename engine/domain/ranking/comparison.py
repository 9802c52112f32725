"""Two episodes side by side: whether they are comparable, what differs, and which cases changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.episode.layout import Layout, case_count
from runstone.engine.domain.episode.provenance import level_of, scope_of
from runstone.engine.domain.ranking.pairing import CaseResult, Pairing, pair_results
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.errors import InvalidInput

Aspect = Literal[
    "environment",
    "cases",
    "scope",
    "model",
    "settings",
    "skill",
    "harness",
    "challenge",
    "judge",
    "scoring",
    "repeats",
    "provenance",
    "rejudges",
]
ASPECTS: tuple[Aspect, ...] = get_args(Aspect)
MUST_MATCH = ("environment", "cases", "scope", "model", "settings")


class Side:
    """An episode's verdicts so far, less those whose scores the reader may not see.

    `chosen` are the ids of a subset's cases, as far as the reader may see them.
    """

    def __init__(self, created: events.Created, chosen: Sequence[str] | None = None) -> None:
        self.created, self.chosen = created, chosen
        self._layout = Layout(created.task_sizes, created.spec.repeats)
        self._by_step: list[CaseResult | None] = [None] * self._layout.steps

    def add(self, verdict: events.Judged) -> None:
        repeat, task = divmod(self._layout.draw_of(verdict.step), self._layout.tasks)
        whole, rest = divmod(verdict.points * 100, FULL_POINTS)
        score = whole + Fraction(rest, FULL_POINTS) if rest else whole
        self._by_step[verdict.step] = CaseResult(
            verdict.case_id, task, score, verdict.kind == "passed", repeat
        )

    def results(self) -> Iterator[CaseResult]:
        """In the order of their steps."""
        return filter(None, self._by_step)


class Difference(Struct, frozen=True):
    """`blocks` is true where the aspect must match and was not named as the thing being compared."""

    aspect: Aspect
    baseline: str | None
    candidate: str | None
    blocks: bool


class Comparison(Struct, frozen=True):
    """`pairing` is None for challenges that have no case in common, whose ids match only by chance."""

    differences: list[Difference]
    pairing: Pairing | None

    @property
    def comparable(self) -> bool:
        return self.pairing is not None and not any(difference.blocks for difference in self.differences)


def parse_aspects(given: Collection[str]) -> list[Aspect]:
    """Each item is a name, or several with commas between."""
    names = {name.strip().lower() for item in given for name in item.split(",")} - {""}
    if unknown := names.difference(ASPECTS):
        raise InvalidInput(f"Cannot vary {min(unknown)[:100]!r}. Choose from: {', '.join(ASPECTS)}.")
    return [aspect for aspect in ASPECTS if aspect in names]


def compare(
    baseline: Side, candidate: Side, vary: Collection[Aspect] = (), unlike: Collection[str] = ()
) -> Comparison:
    """`unlike` holds the ids under which the two sides have different cases. Those are never paired."""
    old, new = baseline.created.spec, candidate.created.spec
    before, after = _aspects(old), _aspects(new)
    if old.subset and new.subset:
        before["cases"], after["cases"] = _subset_of(baseline), _subset_of(candidate)
    differences = [
        Difference(aspect, before[aspect], after[aspect], aspect in MUST_MATCH and aspect not in vary)
        for aspect in ASPECTS
        if before[aspect] != after[aspect]
    ]
    related = old.challenge.id == new.challenge.id
    if not (related or "cases" in vary):
        return Comparison(differences, None)
    results = (
        (each for each in side.results() if each.case_id not in unlike) for side in (baseline, candidate)
    )
    pairing = pair_results(*results, task_scoring=is_scored_by_task(baseline, candidate))
    return Comparison(differences, pairing if related or pairing.paired_cases else None)


def is_scored_by_task(baseline: Side, candidate: Side) -> bool:
    return baseline.created.spec.scoring == candidate.created.spec.scoring == "task"


def unlike_cases(baseline: Iterable[Case], candidate: Iterable[Case], *, public_only: bool) -> set[str]:
    """The ids that both have, but not for the same question and answer.

    Under `public_only` a private case is like no other, so that nobody can test a guess at one.
    """

    def substance(case: Case) -> Case:
        return replace(case, visibility="public", tags={})

    before = {case.id: case for case in baseline}
    return {
        new.id
        for new in candidate
        if (old := before.get(new.id))
        and (
            substance(old) != substance(new)
            or (public_only and "private" in (old.visibility, new.visibility))
        )
    }


def _version_of(used: events.SkillRef | events.HarnessRef | None) -> str | None:
    return None if used is None else f"{used.name} v{used.version} ({used.digest[:19]})"


def _aspects(spec: events.EpisodeSpec) -> dict[Aspect, str | None]:
    return {
        "environment": spec.environment.digest,
        "cases": spec.challenge.cases_digest,
        "scope": scope_of(spec),
        "model": spec.model,
        "settings": msgspec.json.encode(spec.settings.normalised()).decode(),
        "skill": _version_of(spec.skill),
        "harness": _version_of(spec.harness),
        "challenge": f"{spec.challenge.slug} v{spec.challenge.version}",
        "judge": spec.judge,
        "scoring": spec.scoring,
        "repeats": str(spec.repeats),
        "provenance": level_of(spec),
        "rejudges": spec.rejudges,
    }


def _subset_of(side: Side) -> str:
    created = side.created
    digest = digest_of((created.spec.challenge.cases_digest, side.chosen))
    return f"a subset of {case_count(created.task_sizes):,} ({digest[:19]})"
