"""Everything that is wrong with some input, gathered so that it can be mended in one go."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from msgspec import Struct

from runstone.engine.errors import InvalidInput, TooLarge

MAX_PROBLEMS_KEPT = 1_000
_MAX_PROBLEMS_IN_A_MESSAGE = 25


class PlacedProblem(Struct, frozen=True):
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Problems:
    def __init__(self) -> None:
        self.kept: list[PlacedProblem] = []
        self.places: set[str] = set()
        self.count = 0
        self._only_sizes = True

    def add(self, place: str, message: str, *, too_large: bool = False) -> None:
        self.count += 1
        self.places.add(place)
        self._only_sizes &= too_large
        if len(self.kept) < MAX_PROBLEMS_KEPT:
            self.kept.append(PlacedProblem(place, message))

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Turns a refusal in the block into a problem, so that the work after the block goes on."""
        try:
            yield
        except InvalidInput as refusal:
            self.add(place, refusal.message, too_large=isinstance(refusal, TooLarge))

    def refuse_if_any(self, advice: str | None = None) -> None:
        if self.count:
            raise (TooLarge if self._only_sizes else InvalidInput)(self.message(advice))

    def message(self, advice: str | None = None) -> str:
        lines = [str(problem) for problem in self.kept[:_MAX_PROBLEMS_IN_A_MESSAGE]]
        if self.count > len(lines):
            lines.append(f"and {self.count - len(lines):,} more")
        if self.count > 1:
            lines.insert(0, f"{self.count:,} problems:")
        return "\n  ".join(lines) + (f"\n{advice}" if advice else "")


def closest(wrong: str, known: Collection[str]) -> str | None:
    return next(iter(get_close_matches(wrong[:100], known, n=1)), None)


def suggestion(wrong: str, known: Collection[str]) -> str:
    close = closest(wrong, known)
    return f"did you mean {close!r}?" if close else f"use one of: {', '.join(known)}"
