"""The columns that are no part of a question: tags, remarks, and those that may be a part after all."""

import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from runstone.engine.authoring.case_rules import MAX_TAGS
from runstone.engine.authoring.importing.columns import Columns, known_column
from runstone.engine.authoring.importing.draft import ImportOptions, Notes
from runstone.engine.authoring.importing.layouts import KnownFormat
from runstone.engine.authoring.importing.nesting import METADATA
from runstone.engine.authoring.rows import FileRow, column_name
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted

_MAX_TAG_CHARACTERS = 100
_MAX_TAG_WORDS = 8
_TAGS = re.compile(
    r"(?:.*_)?(?:(?:sub_?)?(?:subject|category|topic|domain|field|discipline)|type|level|difficulty|grade"
    r"|source|src|split|subset|year|region)"
)
# These give the answer away, or say nothing to a model.
_REMARKS = re.compile(
    r"(?:.*_)?(?:id|qid|idx|index|ind|no|nr|url|urls|link|file|canary|explanation|rationale|reasoning"
    r"|solutions?|notes?|comments?|remarks?|answers?|label|target|output|responses?|completions?)"
    r"|(?:_|answer|canary|solution|cot|mc2|is)_.*|unnamed:.*|.*_number"
    r"|title|author|license|metadata|extra|sandbox|prediction|correct|score"
)
_IMAGES = re.compile(r"(?:.*_)?(?:image|img|figure|picture|audio|video)s?(?:_?\d+|_url|_path)?")
_META_PREFIX = re.compile(rf"^(?:{re.escape(METADATA)}|__metadata:)")


class Spare(NamedTuple):
    """`tags` maps a tag's name to its column. `unknown` are the columns whose names say nothing of them."""

    tags: dict[str, str]
    media: list[str]
    unknown: list[str]


def sort_spare_columns(
    rows: list[FileRow],
    present: Collection[str],
    columns: Columns,
    layout: KnownFormat,
    options: ImportOptions,
    notes: Notes,
) -> Spare:
    """Refuses a column that may belong to the question."""
    asked = [known_column(name, present, "--tag-column") for name in options.tag_columns]
    spare, left_out, doubted = Spare({name: name for name in asked}, [], []), [], {}
    settled = columns.used | set(asked)
    for column in (name for name in present if name not in settled):
        name, said = _META_PREFIX.sub("", column), _what_its_name_says(column, layout, options)
        values = [row.fields[column] for row in rows if row.fields.get(column) not in (None, "", [], {})]
        lists_tags = said == "tag" and all(isinstance(value, list) for value in values)
        says_no_more = lists_tags or _copies(rows, column, columns.parts.get("prompt"))
        may_be_asked = name == column and said in ("tag", "nothing") and not says_no_more
        is_a_tag = (said == "tag" or (said == "nothing" and _repeats(values))) and _are_short(values)
        has_content = not is_a_tag and 10 * sum(map(_has_content, values)) > len(values)
        if said == "media":
            spare.media.append(column)
        elif may_be_asked and (has_content or _completes_the_question(rows, column, columns)):
            doubted[column] = str(values[0])[:60]
        elif is_a_tag and len(spare.tags) < MAX_TAGS:
            spare.tags.setdefault(name, column)
        else:
            left_out.append(column)
        if may_be_asked and said == "nothing":
            spare.unknown.append(column)
    if doubted:
        named = "; ".join(f"{quoted(column)} holds {quoted(doubted[column])}" for column in list(doubted)[:5])
        column = next(iter(doubted))
        raise InvalidInput(
            f"a column that would be left out may belong to the question: {named}. Show it to the model with "
            f"--context-column {column}, or leave it out with --ignore-column {column}"
        )
    if left_out:
        notes.add("Columns that a case has no place for were left out", *left_out)
    return spare


def _what_its_name_says(
    column: str, layout: KnownFormat, options: ImportOptions
) -> Literal["tag", "remark", "media", "nothing"]:
    name = _META_PREFIX.sub("", column)
    # Whoever chose between `prompt` and `question` has seen both.
    is_passed_over = {column, column_name(options.columns.get("prompt", ""))} == {"prompt", "question"}
    if _IMAGES.fullmatch(column):
        return "media"
    if column in layout.tags:
        return "tag"
    if is_passed_over or re.fullmatch(layout.remarks, column):
        return "remark"
    return "tag" if _TAGS.fullmatch(name) else "remark" if _REMARKS.fullmatch(name) else "nothing"


def _copies(rows: list[FileRow], column: str, original: str | None) -> bool:
    return original is not None and all(row.fields.get(column) == row.fields.get(original) for row in rows)


def _are_short(values: list[Any]) -> bool:
    if not (values and all(isinstance(value, str | bool) for value in values)):
        return False
    return all(
        len(text) <= _MAX_TAG_CHARACTERS and len(text.split()) <= _MAX_TAG_WORDS and text.isprintable()
        for text in {str(value).strip() for value in values}
    )


def _repeats(values: list[Any]) -> bool:
    """As labels do. A sentence that repeats is more likely a passage that several questions share."""
    distinct = set(map(str, values))
    are_sentences = any(" " in text and text.rstrip().endswith((".", "?", "!", ":")) for text in distinct)
    return 3 * len(distinct) <= 2 * len(values) and not are_sentences


def _has_content(value: Any) -> bool:
    if not isinstance(value, str):
        return not isinstance(value, bool)
    # Chinese and Japanese are written without spaces.
    return len(value.split()) > 2 or "\n" in value.strip() or (len(value) > 8 and max(value) >= "\u2e80")


def _completes_the_question(rows: list[FileRow], column: str, columns: Columns) -> bool:
    """Whether rows ask the same and expect different answers, and differ in this column."""
    parts = columns.parts
    if "expected" not in parts:
        return False
    asking = sorted(
        columns.used - {parts.get(part) for part in ("id", "expected", "solution", "also_accepted")}
    )
    first: dict[int, FileRow] = {}
    telling = 0
    for row in rows:
        same = first.setdefault(hash(tuple(str(row.fields.get(name)) for name in asking)), row)
        telling += all(same.fields.get(name) != row.fields.get(name) for name in (column, parts["expected"]))
    return 5 * telling > len(rows)
