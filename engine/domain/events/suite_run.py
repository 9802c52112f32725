"""Events of a suite run: a set of ordinary episodes.

It names its episodes, and they never name it, so a challenge's export says nothing of it.
"""

from msgspec import Struct

from runstone.engine.domain.events import Event


class CellRef(Struct, frozen=True, omit_defaults=True):
    """One challenge and one contender, by their names in the table. `baseline` is another cell's episode."""

    row: str
    contender: str
    episode: str
    baseline: str | None = None


class SuiteRunStarted(Event, frozen=True):
    owner: str
    name: str | None
    cells: tuple[CellRef, ...]
    baseline: str | None = None
    fail_on_regression: bool = False
    max_cost_nanodollars: int | None = None


class SuiteRunRecapped(Event, frozen=True):
    """It was resumed under another cap on its cost."""

    by: str
    max_cost_nanodollars: int


class SuiteRunCancelled(Event, frozen=True):
    by: str
