"""Which board an episode is on, and which entry of that board it belongs to."""

from functools import lru_cache

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.episode.layout import TaskSizes
from runstone.engine.domain.episode.provenance import ProvenanceLevel, Scope, level_of, scope_of
from runstone.engine.domain.generation import GenerationSettings


class Board(Struct, frozen=True):
    """One challenge version, environment version, scope and provenance."""

    id: str
    challenge: events.ChallengeRef
    environment_version: str
    provenance_level: ProvenanceLevel
    evaluation_scope: Scope
    judge: str
    scoring: Scoring
    task_sizes: TaskSizes


class Entry(Struct, frozen=True):
    """One owner, model, skill version and settings on one board."""

    id: str
    board: str
    owner: str
    model: str
    skill: events.SkillRef | None
    settings: GenerationSettings


def is_checked_in_process(judge: str) -> bool:
    return judge == "check"


@lru_cache(maxsize=4096)
def place_of(created: events.Created) -> tuple[Board, Entry] | None:
    """None for a rejudging: its answers were drawn in another episode, and must not count twice."""
    spec = created.spec
    if spec.rejudges is not None:
        return None
    challenge, environment, settings = spec.challenge, spec.environment.digest, spec.settings.normalised()
    level, scope = level_of(spec), scope_of(spec)
    board = derived_id("bd", challenge.id, challenge.version, environment, level, scope)
    entry = derived_id("en", board, spec.owner, spec.model, spec.skill, settings)
    return (
        Board(board, challenge, environment, level, scope, spec.judge, spec.scoring, created.task_sizes),
        Entry(entry, board, spec.owner, spec.model, spec.skill, settings),
    )
