"""Printing. Users' and models' text goes through `printable`, so it cannot drive the terminal."""

import contextlib
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from cyclopts import Parameter

from runstone.engine.errors import Refusal

if TYPE_CHECKING:
    from rich.table import Table

AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON alone on stdout.")]

# Folding cells to a terminal's width takes about a millisecond a row.
_FOLDED_ROWS = 1_000
_ID = re.compile(r"[a-z]+_[0-9a-f]{20,}")
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    return text.translate(_ESCAPES)


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    """Progress and advice, kept off stdout, and in order with it where both go to one log."""
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def quote(heading: str, text: str, bar: str = "|") -> None:
    """What a model or a command wrote stands behind a bar, apart from our own words."""
    if heading:
        say(heading)
    if text:
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        say("\n".join(f"  {bar} {line}" for line in lines))


def print_facts(facts: Mapping[str, object]) -> None:
    """A line for each that has a value."""
    for name, value in facts.items():
        if value:
            say(f"{name:<12} {value}")


def print_json(value: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")
    sys.stdout.buffer.flush()


def print_error(refusal: Refusal, *, as_json: bool) -> None:
    note(f"error: {refusal.message}")
    if as_json:
        message = refusal.message.encode(errors="replace").decode()
        print_json({"error": {"code": refusal.code, "message": message}})


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = _as_text((headers, *rows))
    if sys.stdout.isatty() and len(lines) <= _FOLDED_ROWS:
        from rich.console import Console

        return Console().print(as_rich_table(lines))
    # A pipe has no width, and folding an id there would break whatever reads it.
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("   ".join(map(str.ljust, line, widths)).rstrip().replace("\n", " "))
    return None


def _as_text(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    return [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]


def as_rich_table(rows: Sequence[Sequence[object]]) -> "Table":
    """The first row holds the headers. Cells fold to the terminal's width."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    lines = _as_text(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, *cells in zip(*lines, strict=True):
        # A folded id cannot be copied.
        table.add_column(Text(header), overflow="fold", no_wrap=any(map(_ID.fullmatch, cells)))
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    return table
