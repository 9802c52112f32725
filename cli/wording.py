"""Figures, names and lists, as every command words them. None stands for an empty cell."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runstone.engine.domain.events import HarnessRef, SkillRef


def score_text(score: float | None) -> str | None:
    return None if score is None else f"{score:.2f}"


def interval_text(bounds: Sequence[float] | None) -> str | None:
    return None if bounds is None else " to ".join(f"{bound:.1f}" for bound in bounds)


def change_text(before: object, after: object) -> str:
    return str(after or "none") if before == after else f"{before or 'none'} -> {after or 'none'}"


def versioned(published: "HarnessRef | SkillRef | None") -> str | None:
    return None if published is None else f"{published.name}@{published.version}"


def model_with(model: str, *added: "HarnessRef | SkillRef | None") -> str:
    """For a line with one place to say who ran, where the model alone could be any of several entries."""
    names = " and ".join(filter(None, map(versioned, added)))
    return f"{model} with {names}" if names else model


def some_of(names: Sequence[str], shown: int = 5) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")
