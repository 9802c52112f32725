"""From a source to valid challenges. Nothing is written here."""

import dataclasses
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runstone.engine.authoring.few_shot_rules import examined_few_shot
from runstone.engine.authoring.importing import bfcl, harbor, icpc
from runstone.engine.authoring.importing.data_set import read_data_set
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.importing.sources import Source, sources_in
from runstone.engine.authoring.importing.worked_examples import few_shot_from
from runstone.engine.authoring.limits import MAX_IO_BYTES
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.validation import examined, validated
from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.challenge import Challenge, Definition
from runstone.engine.domain.digests import digest_of
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.judges import JUDGES, Judge, RubricJudge
from runstone.engine.judging.judges.rubric import Dimension

# Test sets that anyone can download, so their cases are no secret. They are known by their content, since a
# private set may well have the same columns.
_PUBLISHED = {
    "sha256:32bd417c907a0b4e19f809dcecb97a2457090bb35b55ce98f3fae03f0a4128eb": "GSM8K",
    "sha256:5857c6acb7536ad5b88ce371e9a43955f7639f19429d2620dde4c493459e635d": "HumanEval",
}


class Imported(NamedTuple):
    folder: Path
    source: Source
    challenge: Challenge
    draft: Draft
    notes: list[str]
    skipped: Problems
    examples_file: Path | None


def import_source(source: Path, out: Path, options: ImportOptions) -> list[Imported]:
    """A folder of several data sets gives a challenge for each, in folders under `out`."""
    if options.few_shot is None and (options.shots is not None or options.match_tag):
        raise InvalidInput("--shots and --match-tag go with --few-shot, which names the file of examples.")
    notes = Notes()
    parts = [Source(source)] if harbor.holds_tasks(source) else sources_in(source, notes)
    if len(parts) == 1:
        return [_imported(parts[0], out, options, notes)]
    if options.slug or options.title or options.few_shot:
        raise InvalidInput(
            f"{source} holds {len(parts)} data sets; --slug, --title and --few-shot need one of them"
        )
    names = [_slug(part.path.name.partition(".")[0]) for part in parts]
    folders = [n if names.count(n) == 1 else _slug(p.path.name) for n, p in zip(names, parts, strict=True)]
    return [_imported(part, out / name, options, Notes()) for name, part in zip(folders, parts, strict=True)]


def _imported(source: Source, folder: Path, options: ImportOptions, notes: Notes) -> Imported:
    unreadable = Problems()
    draft = _draft(source, options, notes, unreadable)
    name = folder.resolve().name
    published = len(draft.cases) < 10_000 and _PUBLISHED.get(_fingerprint(draft.cases))
    visibility = options.visibility or ("public" if published and "visibility" not in draft.columns else None)
    if visibility:
        draft.cases = [replace(case, visibility=visibility) for case in draft.cases]
    local = options.allow_local_execution
    if local is None and draft.blueprint.has_workspace:
        local = False
    definition = Definition(
        slug=options.slug or _slug(name),
        title=options.title or draft.title or published or name,
        instructions=draft.instructions if options.instructions is None else options.instructions,
        allow_local_execution=all(c.visibility == "public" for c in draft.cases) if local is None else local,
        scoring=draft.scoring,
        blueprint=_with_room_for(draft.cases, draft.blueprint),
        judge=_judge(draft, options),
        public_tags=options.public_tags,
    )
    place = source.path.name
    challenge = examined(
        definition, draft.cases, unreadable, place=place, place_of_case=draft.places.__getitem__
    )
    if unreadable.count:
        kept = [
            pair
            for pair in zip(challenge.cases, draft.places, strict=False)
            if pair[1] not in unreadable.places
        ]
        # Examining stops short where the challenge passes its limit of size.
        if not kept or place in unreadable.places or len(challenge.cases) < len(draft.cases):
            unreadable.refuse_if_any()
        if not options.skip_unreadable:
            unreadable.refuse_if_any(_advice(draft))
        challenge = replace(challenge, cases=tuple(case for case, _ in kept))
        ids = {case.id for case in challenge.cases}
        draft.solutions = {id: answer for id, answer in draft.solutions.items() if id.strip(" ") in ids}
    if options.few_shot:
        challenge = _with_examples(challenge, options.few_shot, options, notes)
    return Imported(folder, source, challenge, draft, notes.lines(), unreadable, options.few_shot)


def _with_examples(challenge: Challenge, path: Path, options: ImportOptions, notes: Notes) -> Challenge:
    sources, problems = sources_in(path, notes), Problems()
    if len(sources) != 1:
        raise InvalidInput(f"{path} holds {len(sources)} data sets; --few-shot needs one of them")
    # A few rows could pass for another kind of data set than the cases are.
    kind = challenge.judge.type_name()
    if kind in ("numeric", "math", "json") and not challenge.sandboxed:
        options = dataclasses.replace(options, judge=kind)
    unreadable = Problems() if options.skip_unreadable else problems
    pool = _draft(sources[0], options, Notes(), unreadable)
    if unreadable.count and options.skip_unreadable:
        notes.add("Left out of the examples, since they cannot be read", *sorted(unreadable.places))
    drafted, places = few_shot_from(pool, challenge, options, notes)
    few_shot = examined_few_shot(
        replace(challenge, few_shot=drafted), challenge.cases, problems, path.name, places.__getitem__
    )
    problems.refuse_if_any("To leave out examples that are cases or cannot be read, add --skip-unreadable.")
    return validated(replace(challenge, few_shot=few_shot))


def _advice(draft: Draft) -> str:
    advice = "To import the rest, and list what is left out, add --skip-unreadable."
    if "id" in draft.columns and len({case.id for case in draft.cases}) < len(draft.cases):
        advice += (
            f" To number the rows instead of using their ids, add --ignore-column {draft.columns['id']}."
        )
    return advice


def _judge(draft: Draft, options: ImportOptions) -> Judge:
    if options.judge and options.judge_model:
        raise InvalidInput("Give --judge or --judge-model, not both.")
    if options.judge_model:
        meaning = "The answer agrees with the expected one in every fact that the question asks for."
        return RubricJudge(options.judge_model, (Dimension("correct", description=meaning),))
    return draft.judge if options.judge is None else JUDGES[options.judge]()


def _with_room_for(cases: list[Case], blueprint: Blueprint) -> Blueprint:
    """A right program may print more digits or spaces than the expected output has, so it gets twice that."""
    if not blueprint.sandboxed:
        return blueprint
    inputs = (len((case.input or "").encode(errors="replace")) for case in cases)
    outputs = (2 * len((case.expected or "").encode(errors="replace")) for case in cases)
    return replace(
        blueprint, max_io_bytes=min(max([blueprint.max_io_bytes, *inputs, *outputs]), MAX_IO_BYTES)
    )


def _draft(source: Source, options: ImportOptions, notes: Notes, unreadable: Problems) -> Draft:
    if source.files and bfcl.is_questions(source.path):
        return bfcl.read_questions(source.path, unreadable)
    if source.files:
        return read_data_set(source, options, notes, unreadable)
    if harbor.holds_tasks(source.path):
        return harbor.read_task_set(source.path, notes, unreadable)
    return _package(source.path, options, notes, unreadable)


def _package(source: Path, options: ImportOptions, notes: Notes, problems: Problems) -> Draft:
    if source.is_dir():
        # A package from elsewhere must not bring the importer's own files into a challenge.
        for link in filter(Path.is_symlink, source.rglob("*")):
            if link.exists() and not link.resolve().is_relative_to(source.resolve()):
                raise InvalidInput(f"{link} links to outside the package; put a copy in its place")
        return icpc.read_package(source, options, notes, problems)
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


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100] or "imported"
