"""From a source to valid challenges. Nothing is written here."""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from runstone.engine.authoring.importing import icpc
from runstone.engine.authoring.importing.data_set import read_data_set
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import ROW_FORMATS, row_format
from runstone.engine.authoring.validation import examined
from runstone.engine.domain.challenge import Case, Challenge, Definition, Judge
from runstone.engine.domain.digests import digest_of
from runstone.engine.errors import InvalidInput
from runstone.sandbox.python.profile import MAX_INPUT_BYTES

# Test sets that anyone can download, so their cases are no secret. They are known by their content, since a
# private set may well have the same columns.
_PUBLISHED = {
    "sha256:32bd417c907a0b4e19f809dcecb97a2457090bb35b55ce98f3fae03f0a4128eb": "GSM8K",
    "sha256:5857c6acb7536ad5b88ce371e9a43955f7639f19429d2620dde4c493459e635d": "HumanEval",
}


class Imported(NamedTuple):
    folder: Path
    source: Path
    challenge: Challenge
    draft: Draft
    notes: list[str]


def import_source(source: Path, out: Path, options: ImportOptions) -> list[Imported]:
    """A folder of several data sets gives a challenge for each, in folders under `out`."""
    if not source.exists():
        raise InvalidInput(f"{source} does not exist")
    notes = Notes()
    parts = _parts(source, notes)
    if len(parts) == 1:
        return [_imported(parts[0], out, options, notes)]
    if options.slug or options.title:
        raise InvalidInput(f"{source} holds {len(parts)} data sets; --slug and --title need one of them")
    names = [_slug(part.name.partition(".")[0]) for part in parts]
    folders = [n if names.count(n) == 1 else _slug(part.name) for n, part in zip(names, parts, strict=True)]
    return [_imported(part, out / name, options, Notes()) for name, part in zip(folders, parts, strict=True)]


def _parts(source: Path, notes: Notes) -> list[Path]:
    if not source.is_dir() or icpc.is_package(source):
        return [source]
    parts = [
        entry
        for entry in sorted(source.iterdir())
        if (icpc.is_package(entry) if entry.is_dir() else row_format(entry) in ROW_FORMATS)
        and not entry.name.startswith(".")
    ]
    if not parts:
        raise InvalidInput(
            f"{source} holds no problem package, and no file ending in {', '.join(ROW_FORMATS)}"
        )
    test_split = [part for part in parts if part.name.casefold().partition(".")[0] == "test"]
    if len(test_split) == 1 < len(parts):
        notes.add("Only the test split was read, not", *(p.name for p in parts if p not in test_split))
        return test_split
    return parts


def _imported(source: Path, folder: Path, options: ImportOptions, notes: Notes) -> Imported:
    problems = Problems()
    draft = _draft(source, options, notes, problems)
    name = folder.resolve().name
    published = len(draft.cases) < 10_000 and _PUBLISHED.get(_fingerprint(draft.cases))
    visibility = options.visibility or ("public" if published and "visibility" not in draft.columns else None)
    cases, places = [], []
    for case, place in zip(draft.cases, draft.places, strict=True):
        if draft.blueprint.sandbox_type != "none" and _is_too_large(case):
            notes.add(icpc.TOO_LARGE_NOTE, case.id)
        else:
            cases.append(replace(case, visibility=visibility) if visibility else case)
            places.append(place)
    local = options.allow_local_execution
    definition = Definition(
        slug=options.slug or _slug(name),
        title=options.title or draft.title or published or name,
        instructions=draft.instructions if options.instructions is None else options.instructions,
        allow_local_execution=all(case.visibility == "public" for case in cases) if local is None else local,
        scoring=draft.scoring,
        blueprint=draft.blueprint,
        judge=draft.judge if options.judge is None else msgspec.convert({"type": options.judge}, Judge),
    )
    if not cases:
        for line in notes.lines():
            problems.add(source.name, line)
    challenge = examined(definition, cases, problems, place=source.name, place_of_case=places.__getitem__)
    problems.refuse_if_any()
    return Imported(folder, source, challenge, draft, notes.lines())


def _draft(source: Path, options: ImportOptions, notes: Notes, problems: Problems) -> Draft:
    if source.is_dir():
        # A package from elsewhere must not bring the importer's own files into a challenge.
        for link in filter(Path.is_symlink, source.rglob("*")):
            if link.exists() and not link.resolve().is_relative_to(source.resolve()):
                raise InvalidInput(f"{link} links to outside the package; put a copy in its place")
        return icpc.read_package(source, options, notes, problems)
    if source.suffix.lower() not in (".zip", ".kpp"):
        return read_data_set(source, options, notes, problems)
    try:
        with zipfile.ZipFile(source) as archive:
            top = zipfile.Path(archive)
            packages = [top] if icpc.is_package(top) else list(filter(icpc.is_package, top.iterdir()))
            if len(packages) != 1:
                raise InvalidInput(f"{source.name} must hold one problem package; unpack it first")
            return icpc.read_package(packages[0], options, notes, problems)
    except (zipfile.BadZipFile, OSError) as error:
        raise InvalidInput(f"{source.name} cannot be read: {error}") from None


def _fingerprint(cases: list[Case]) -> str:
    texts = ((case.prompt, case.input, case.expected, case.check) for case in cases)
    return digest_of([digest_of(ascii(text)) for text in texts])


def _is_too_large(case: Case) -> bool:
    texts = (case.input or "", case.expected or "")
    return any(len(text.encode(errors="replace")) > MAX_INPUT_BYTES for text in texts)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100] or "imported"
