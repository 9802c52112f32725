"""The files that make up a data set, and their rows."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from runstone.engine.authoring.files import read_named_text
from runstone.engine.authoring.importing import bfcl, icpc
from runstone.engine.authoring.importing.columns import USUAL_COLUMNS
from runstone.engine.authoring.importing.draft import ImportOptions, Notes
from runstone.engine.authoring.importing.nesting import flattened, rows_within
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import ROW_FORMATS, FileRow, column_name, read_rows, row_format
from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.errors import InvalidInput
from runstone.engine.wording import counted

_SHARD = re.compile(r"-\d+-of-\d+(?:-[0-9a-f]+)?(?=\.)")
_ID = re.compile(r"[A-Za-z_./-]*[0-9]+|[0-9a-f-]{8,}")


class Source(NamedTuple):
    """A problem package has no `files`."""

    path: Path
    files: tuple[Path, ...] = ()


def sources_in(path: Path, notes: Notes) -> list[Source]:
    if not path.exists():
        raise InvalidInput(f"{path} does not exist")
    if not path.is_dir():
        return [Source(path) if path.suffix.lower() in (".zip", ".kpp") else Source(path, (path,))]
    if icpc.is_package(path):
        return [Source(path)]
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    shards = defaultdict(list)
    for entry in entries:
        is_aside = entry.name.startswith("dataset_info") or bfcl.is_answers(entry)
        if not entry.is_dir() and row_format(entry) in ROW_FORMATS and not is_aside:
            shards[_SHARD.sub("", entry.name)].append(entry)
    parts = [Source(files[0] if len(files) == 1 else path / n, tuple(files)) for n, files in shards.items()]
    parts += [Source(entry) for entry in entries if entry.is_dir() and icpc.is_package(entry)]
    if not parts and (inner := next(filter(Path.is_dir, (path / "test", path / "data")), None)):
        notes.add("Only this folder was read", str(inner))
        return sources_in(inner, notes)
    # MATH keeps each problem in a numbered file, in a folder for each subject.
    numbered = sorted(path.glob("*.json" if parts else "*/*.json"))
    if len(numbered) > 1 and len(parts) in (0, len(numbered)) and all(f.stem.isdecimal() for f in numbered):
        return [Source(path, tuple(numbered))]
    if not parts:
        raise InvalidInput(f"{path} holds no problem package, and no file ending in {', '.join(ROW_FORMATS)}")
    test_split = [part for part in parts if re.match(r"test(-\d+-of-.*)?\.", part.path.name.casefold())]
    if len(test_split) == 1 < len(parts):
        notes.add("Only the test split was read, not", *(p.path.name for p in parts if p not in test_split))
        return test_split
    return sorted(parts)


def rows_of(source: Source, options: ImportOptions, unreadable: Problems) -> list[FileRow]:
    named = (*options.columns.values(), *options.context_columns, *options.choice_columns)
    usual = {*USUAL_COLUMNS, *map(column_name, named)}
    name_columns = (lambda _: list(options.header)) if options.header else _question_choices_and_key
    problems, rows = Problems(), []
    for file in source.files:
        read = list(
            read_rows(
                file, usual, problems, unreadable=unreadable, name_columns=name_columns, unfold=rows_within
            )
        )
        _add_labels(file, read, unreadable)
        for row in read:
            place = (
                row.place
                if file.parent in (source.path, source.path.parent)
                else f"{file.parent.name}/{row.place}"
            )
            with unreadable.at(place):
                rows.append(FileRow(place, flattened(row.fields)))
    may_lack_a_header = not rows and row_format(source.path) in (".csv", ".tsv")
    advice = "If the table has no header, give it one with --header." if may_lack_a_header else None
    problems.refuse_if_any(advice)
    if not rows:
        unreadable.refuse_if_any(advice)
        raise InvalidInput(f"{source.path.name}: there are no rows")
    return rows


def _question_choices_and_key(rows: list[list[str]]) -> list[str] | None:
    """MMLU's tables have no header: a question, its choices, the right letter and sometimes a subject."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for key in (width - 1, width - 2):
        letters = list(CHOICE_LETTERS[: max(key - 1, 0)])
        fit = [len(row) == width and row[key].strip().upper() in letters for row in rows]
        has_questions = not all(_ID.fullmatch(row[0]) for row in rows)
        is_header = column_name(rows[0][0]) in USUAL_COLUMNS
        if len(letters) > 1 and fit[0] and sum(fit) >= 0.9 * len(rows) and has_questions and not is_header:
            return ["question", *letters, "answer", "subject"][:width]
    return None


def _add_labels(file: Path, rows: list[FileRow], unreadable: Problems) -> None:
    """PIQA and its kin keep the keys of valid.jsonl in valid-labels.lst, one a line."""
    beside = file.with_name(f"{file.name.partition('.')[0]}-labels.lst")
    if not beside.is_file() or any(row.fields.keys() & {"answer", "label"} for row in rows):
        return
    labels = read_named_text(beside).split()
    if len(labels) != len(rows):
        unreadable.refuse_if_any()
        mismatch = f"{counted(len(labels), 'label')} for the {counted(len(rows), 'row')}"
        raise InvalidInput(f"{beside.name} has {mismatch} of {file.name}")
    for row, label in zip(rows, labels, strict=True):
        row.fields["label"] = label
