"""The records of a CSV or TSV file, whatever its separator and whatever stands above its header."""

import csv
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest

from runstone.engine.authoring.files import Records, lines_of
from runstone.engine.authoring.json_records import unique_fields
from runstone.engine.authoring.limits import MAX_CHALLENGE_BYTES
from runstone.engine.errors import InvalidInput

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_A_HEADER = 100


# The names of a table's columns, given its first rows, where it has no header. Otherwise None.
NameColumns = Callable[[list[list[str]]], list[str] | None]


class RestUnreadable(InvalidInput):
    """Nothing shows where the next row begins."""


def table_records(
    text: str, is_usual_column: Callable[[str], bool], name_columns: NameColumns | None
) -> Records:
    """Rows are numbered as a spreadsheet shows them, so a cell of several lines counts once."""
    csv.field_size_limit(MAX_CHALLENGE_BYTES)
    without_header = _without_header(text, name_columns) if name_columns else None
    number, separator, header = without_header or _header(text, is_usual_column)
    names = [heading.strip(' "\n') for heading in header]
    unique_fields([(name, None) for name in names if name])

    def body(start: int = number) -> Iterator[str]:
        return islice(lines_of(text), start, None)

    reader = csv.reader(
        body(),
        delimiter=separator,
        skipinitialspace=len(header) > 1 and all(heading.startswith(" ") for heading in header[1:]),
        quoting=csv.QUOTE_NONE
        if separator == "\t" and _is_unquoted(body, len(header))
        else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        for cells in reader:
            number += 1
            if cells == header or not any(cell.strip() for cell in cells):
                continue
            pairs = list(zip_longest(names, cells))
            # An unnamed first column is the row number that pandas and R write.
            if any(not name and cell and cell.strip() for name, cell in pairs[1:]):
                advice = f"a value that holds {separator!r} must be in double quotes"
                yield number, InvalidInput(f"a value has no column above it; {advice}")
            else:
                yield number, {name: cell for name, cell in pairs if name and cell}
    except csv.Error:
        advice = 'put the whole value in double quotes, and write each quote inside it as ""'
        yield number + 1, RestUnreadable(f"a quote is left open or is followed by text; {advice}")


def _without_header(text: str, name_columns: NameColumns) -> tuple[int, str, list[str]] | None:
    """By the separator that gives the most rows a cell for each name. Text holds commas, but seldom tabs."""
    best, found = -1, None
    for separator in ("\t", *_SEPARATORS.replace("\t", "")):
        rows = list(islice(csv.reader(lines_of(text), delimiter=separator), _LINES_SEARCHED_FOR_A_HEADER))
        filled = [(n, cells) for n, cells in enumerate(rows) if sum(bool(c.strip()) for c in cells) > 1]
        if filled and (names := name_columns([cells for _, cells in filled])):
            fitting = sum(len(cells) == len(names) for _, cells in filled)
            if fitting > best:
                best, found = fitting, (filled[0][0], separator, names)
    return found


def _header(text: str, is_usual_column: Callable[[str], bool]) -> tuple[int, str, list[str]]:
    """Its line number, separator and cells: the first line with two usual names, or else the likeliest."""
    best, found = (0, 0), None
    for number, line in enumerate(islice(lines_of(text), _LINES_SEARCHED_FOR_A_HEADER), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator))
            usual = sum(is_usual_column(cell.strip(' "')) for cell in cells)
            width = sum(bool(cell.strip()) for cell in cells)
            if (likeness := (usual, width if usual else min(width, 2))) > best:
                best, found = likeness, (number, separator, cells)
        if best[0] > 1:
            break
    if found is None:
        raise InvalidInput("the file has no header")
    return found


def _is_unquoted(body: Callable[[], Iterator[str]], width: int) -> bool:
    """A spreadsheet quotes TSV as it does CSV. A script often does not, and then a quote is only text."""
    if not all(line.count("\t") == width - 1 for line in body() if line.strip()):
        return False
    try:
        return any(
            "\n" in cell for cells in csv.reader(body(), delimiter="\t", strict=True) for cell in cells
        )
    except csv.Error:
        return True
