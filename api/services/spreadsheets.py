"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable

from runstone.engine.judging.text import with_lf

# A formula can start a cell, or follow a separator that a spreadsheet in another locale splits at.
# A cell is searched with a line end before it, which is several times quicker than matching its start.
_BEFORE_FORMULA = re.compile(r'[;\t\n](?=[ "]*[-+=@＝＋－＠])')
_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    # The writer leaves a lone carriage return unquoted, and readers end a row there, or a cell at a NUL.
    text = "\n" + with_lf(cell).replace("\0", "\ufffd")
    return (_BEFORE_FORMULA.sub(r"\g<0>'", text) if _BEFORE_FORMULA.search(text) else text)[1:]
