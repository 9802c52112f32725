"""How far an episode's score can be trusted. Derived from its events, never taken from a request."""

from typing import Literal, assert_never

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.judging.judges import JUDGES

ProvenanceLevel = Literal["platform_verified", "self_reported"]
EvaluationScope = Literal["full_suite", "public_suite", "subset"]

# All that bears on it, after an episode's creation.
ProvenanceEvent = events.ModelResponded | events.AttemptStarted

MAX_NAMES_KEPT = 20


class Provenance(Struct, gc=False):
    """The label and its grounds. `answered_by` is what the provider said, and may differ from the request."""

    level: ProvenanceLevel
    scope: EvaluationScope
    environment_version: str
    rejudged_from: str | None
    platform_answers: int = 0
    reported_answers: int = 0
    answered_by: list[str] = []
    workers: list[str] = []


def level_of(spec: events.EpisodeSpec) -> ProvenanceLevel:
    return "platform_verified" if spec.runner == "platform" else "self_reported"


def scope_of(spec: events.EpisodeSpec) -> EvaluationScope:
    if spec.subset:
        return "subset"
    return "full_suite" if spec.runner == "platform" else "public_suite"


def is_checked_in_process(spec: events.EpisodeSpec) -> bool:
    """Whether a program could have tampered with its check. Under evaluator 1, any could."""
    return spec.in_process or (spec.environment.evaluator == "1" and JUDGES[spec.judge].reads_check)


def begin(created: events.Created) -> Provenance:
    spec = created.spec
    return Provenance(level_of(spec), scope_of(spec), spec.environment.digest, spec.rejudges)


def fold(provenance: Provenance, event: ProvenanceEvent) -> None:
    match event:
        case events.ModelResponded():
            if event.claim is not None:
                provenance.level = "self_reported"
                provenance.reported_answers += 1
            elif not event.copied:
                provenance.platform_answers += 1
            _remember(provenance.answered_by, event.usage.answered_by)
        case events.AttemptStarted():
            _remember(provenance.workers, event.worker)
        case _:
            assert_never(event)


def _remember(names: list[str], name: str | None) -> None:
    if name and name not in names and len(names) < MAX_NAMES_KEPT:
        names.append(name)
