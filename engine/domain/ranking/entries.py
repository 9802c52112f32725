"""Which board an episode is on, and which entry of that board it belongs to."""

from functools import lru_cache

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.challenge import Scoring
from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.episode.layout import TaskSizes, expand
from runstone.engine.domain.episode.provenance import (
    EvaluationScope,
    ProvenanceLevel,
    is_checked_in_process,
    level_of,
    scope_of,
)
from runstone.engine.domain.generation import GenerationSettings


class Board(Struct, frozen=True):
    """One challenge version, environment version, scope and provenance."""

    id: str
    challenge: events.ChallengeRef
    environment_version: str
    provenance_level: ProvenanceLevel
    evaluation_scope: EvaluationScope
    judge: str
    scoring: Scoring
    task_sizes: TaskSizes
    checked_in_process: bool = False


class Entry(Struct, frozen=True):
    """One owner, model, harness, skill version and settings on one board."""

    id: str
    board: str
    owner: str
    model: str
    skill: events.SkillRef | None
    settings: GenerationSettings
    harness: events.HarnessRef | None = None


@lru_cache(maxsize=4096)
def place_of(created: events.Created, settings: GenerationSettings) -> tuple[Board, Entry]:
    """`settings` are those of the episode's that the ranking rule tells entries apart by."""
    spec = created.spec
    challenge, environment = spec.challenge, spec.environment.digest
    level, scope = level_of(spec), scope_of(spec)
    board = derived_id("bd", challenge.id, challenge.version, environment, level, scope)
    # An entry with no harness keeps the id that it had before there were any.
    harness = (spec.harness,) if spec.harness else ()
    entry = derived_id("en", board, spec.owner, spec.model, spec.skill, settings, *harness)
    return (
        Board(
            board,
            challenge,
            environment,
            level,
            scope,
            spec.judge,
            spec.scoring,
            created.task_sizes,
            is_checked_in_process(spec),
        ),
        Entry(entry, board, spec.owner, spec.model, spec.skill, settings, spec.harness),
    )


def task_weights(board: Board) -> list[int]:
    """A task weighs as much as its cases, as it does in an episode's score."""
    sizes = expand(board.task_sizes)
    return sizes if board.scoring == "case" else [1] * len(sizes)
