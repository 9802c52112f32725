"""What every benchmark is given: the options, and somewhere to put its figures."""

import contextlib
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

COLUMNS = ("Work", "Runstone", "Compared with", "Its figure", "Ratio", "Target", "Result")


@dataclass
class Bench:
    data: Path
    runs: int = 3
    quick: bool = False
    peers: bool = True
    inspect_runs: int = 1
    episode_cases: Sequence[int] = (10,)
    tables: dict[Sequence[str], list[Sequence[str]]] = field(default_factory=dict)

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def median(self, measure: Callable[[], float], runs: int | None = None) -> float:
        return statistics.median(measure() for _ in range(runs or self.runs))

    def add(self, columns: Sequence[str], *cells: str) -> None:
        self.tables.setdefault(columns, []).append(cells)
        print(_line(cells), flush=True)

    def figure(self, work: str, figure: str, target: str = "", *, met: bool | None = None) -> None:
        self.add(COLUMNS, work, figure, "", "", "", target, _result(met))

    def compare(
        self,
        work: str,
        figures: tuple[str, str, str],
        ratio: float,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """`figures` are Runstone's figure, what it is compared with, and the figure of that."""
        # A row that gave Runstone's figure alone has nothing more to say.
        with contextlib.suppress(ValueError):
            self.tables.get(COLUMNS, []).remove((work, figures[0], "", "", "", "", ""))
        target, met = "", None
        if at_least:
            target, met = f"at least {at_least:g}x", ratio >= at_least
        if at_most:
            target, met = f"at most {at_most:g}x", ratio <= at_most
        self.add(COLUMNS, work, *figures, f"{ratio:.2f}x", target, _result(met))

    def markdown(self) -> str:
        return "\n\n".join(
            "\n".join(map(_line, [columns, ["---"] * len(columns), *rows]))
            for columns, rows in self.tables.items()
        )


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.999 else f"{seconds:.2f} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def rate(events_per_second: float) -> str:
    return f"{events_per_second:,.0f} events/s"


def _result(met: bool | None) -> str:
    return "" if met is None else "met" if met else "**missed**"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
