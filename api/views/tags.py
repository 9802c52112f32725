"""A board's entries, scored by tag."""

from msgspec import Struct

from runstone.engine.domain.events import HarnessRef, SkillRef
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.tags import ByTag


class EntryByTag(Struct, frozen=True):
    """A group's score is null until each of its tasks is drawn, or where it is withheld."""

    rank: int | None
    entry: str
    model: str
    owner: str
    skill: SkillRef | None
    harness: HarnessRef | None
    settings: GenerationSettings
    score: float | None
    by_tag: ByTag


class BoardByTag(Struct, frozen=True):
    """`items` are in the board's order, and all have the same groups."""

    challenge: str
    version: int
    as_of: int
    items: list[EntryByTag]
    next_cursor: str | None
