"""What a suite run is to run: a TOML file, or slugs, with the command's flags laid over it."""

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from runstone.api.views.suite_runs import NewSuiteRun, RowOptions
from runstone.cli.client import Client
from runstone.cli.harness_option import HERE, harness_from
from runstone.cli.options import skill_from
from runstone.engine.authoring.files import read_named_text
from runstone.engine.errors import InvalidInput


def suite_run_from(sources: Sequence[str], flags: dict[str, Any]) -> NewSuiteRun:
    """`flags` has the names of the file's keys. One that was not given is None, or empty."""
    files = [Path(each) for each in sources if each.lower().endswith(".toml")]
    if files and len(sources) > 1:
        raise InvalidInput("Give one file, or the slugs of challenges, and not both.")
    table = _read(files[0]) if files else {"challenges": list(sources)}
    given = {name: value for name, value in msgspec.to_builtins(flags).items() if value not in (None, (), {})}
    given["settings"] = table.get("settings", {}) | given.get("settings", {})
    # A quick look at 20 cases must not buy the 500 that one row asks for.
    for row in (each for each in table.get("challenges", ()) if isinstance(each, dict)):
        row.update({name: given[name] for name in RowOptions.__struct_fields__ if name in given})
    if "models" in given:
        # A flag may choose one of the file's contenders, which keeps its skill and its settings.
        described = {
            each.get("name", each["model"]): each
            for each in table.get("models", ())
            if isinstance(each, dict)
        }
        given["models"] = [described.get(name, name) for name in given["models"]]
    try:
        asked = msgspec.convert(table | given, NewSuiteRun)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"An option is out of range: {error}") from None
    if not asked.challenges:
        raise InvalidInput("Name the challenges to run: their slugs, or a TOML file that lists them.")
    if not asked.models:
        raise InvalidInput("Name the models to run, each with --model PROVIDER:NAME.")
    return asked


def with_harnesses_published(
    client: Client, asked: NewSuiteRun, sources: Sequence[str], flagged: Sequence[str]
) -> NewSuiteRun:
    """Each folder is replaced by its published name. Those not `flagged` are found from the suite's file."""
    published = cache(partial(harness_from, client))
    beside = Path(sources[0]).parent
    models = tuple(
        each
        if isinstance(each, str) or each.harness is None
        else replace(each, harness=published(each.harness, beside))
        for each in asked.models
    )
    names = {each: published(each, HERE if flagged else beside) for each in asked.harnesses}
    harnesses = tuple(names[each] for each in asked.harnesses)
    baseline = asked.baseline and names.get(asked.baseline, asked.baseline)
    return replace(asked, models=models, harnesses=harnesses, baseline=baseline)


def _read(path: Path) -> dict[str, Any]:
    text = read_named_text(path)
    try:
        table: dict[str, Any] = msgspec.to_builtins(msgspec.toml.decode(text, type=NewSuiteRun))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    for holder in (table, *table.get("models", ())):
        if isinstance(holder, dict) and isinstance(skill := holder.get("skill"), str):
            holder["skill"] = msgspec.to_builtins(skill_from(_beside(path, skill)))
    return {"name": path.stem} | table


def _beside(path: Path, given: str) -> str:
    """A file is found from the suite's own folder, so that the command works from any other."""
    beside = str(path.parent / given)
    return given if "@" in given and not os.path.exists(beside) else beside  # noqa: PTH110
