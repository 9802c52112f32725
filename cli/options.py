"""Flags that several commands share."""

import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from runstone.api.views.episodes import SkillText, tags_from
from runstone.engine.authoring.files import read_named_text
from runstone.engine.domain.generation import GenerationSettings, ReasoningEffort
from runstone.engine.errors import InvalidInput


@Parameter(name="*", group="Generation settings (only those given are sent)")
@dataclass(frozen=True)
class GenerationOptions:
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    stop: Annotated[tuple[str, ...], Parameter(help="A stop sequence. May be repeated.")] = ()
    reasoning_effort: ReasoningEffort | None = None
    context_tokens: Annotated[int | None, Parameter(help="Ollama's context window.")] = None

    def settings(self) -> GenerationSettings:
        try:
            return msgspec.convert(asdict(self), GenerationSettings)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"A generation setting is out of range: {error}") from None


NO_SETTINGS = GenerationOptions()


@Parameter(name="*", group="A subset of the cases (it is on no board)")
@dataclass(frozen=True)
class Selection:
    limit: Annotated[int | None, Parameter(help="Only the first so many cases.")] = None
    case: Annotated[tuple[str, ...], Parameter(help="A case's id. May be repeated.")] = ()
    tag: Annotated[tuple[str, ...], Parameter(help="NAME=VALUE. May be repeated.")] = ()
    failed_in: Annotated[str | None, Parameter(help="Only the cases that failed in this episode.")] = None

    def fields(self) -> dict[str, Any]:
        """As a request to start an episode names them."""
        if self.limit is not None and self.limit < 1:
            raise InvalidInput("--limit must be at least 1.")
        cases, tags = self.case or None, tags_from(self.tag)
        return {"limit": self.limit, "cases": cases, "tags": tags, "failed_in": self.failed_in}


EVERY_CASE = Selection()


def cap_from(max_cost: float | None) -> float | None:
    # JSON would carry NaN and infinity as null, which is no cap at all.
    if max_cost is not None and not 0 < max_cost < math.inf:
        raise InvalidInput("--max-cost must be a number of US dollars above 0.")
    return max_cost


def skill_from(given: str | None) -> str | SkillText | None:
    """A file, named after its stem (or its folder, for SKILL.md), or else NAME@VERSION of a published one."""
    if given is None:
        return None
    path = Path(given)
    # Path.exists raises on a name that is too long, as instructions given in place of a file are.
    if "@" in given and not os.path.exists(given):  # noqa: PTH110
        return given
    name = path.resolve().parent.name if path.name.lower() == "skill.md" else path.stem
    name = "".join(character if character.isalnum() or character in "._" else "-" for character in name)
    return SkillText(name.lstrip(".-")[:100] or "skill", read_named_text(path))
