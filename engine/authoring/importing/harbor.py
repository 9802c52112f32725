"""Importing a task in Harbor's format, or a folder of them. Their files are copied as they are."""

import shutil
from pathlib import Path

from runstone.engine.authoring.importing.draft import Draft, Notes
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tasks.diagnosis import download_in
from runstone.engine.authoring.tasks.reading import read_tasks, task_folders
from runstone.engine.domain.case import Blueprint
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.judges import RewardJudge


def holds_tasks(source: Path) -> bool:
    return source.is_dir() and any((folder / "task.toml").exists() for folder in task_folders(source))


def read_task_set(source: Path, notes: Notes, unreadable: Problems) -> Draft:
    draft = Draft("workspace tasks", RewardJudge(), blueprint=Blueprint("workspace"))
    for folder, case, solution in read_tasks(source, unreadable):
        if case.id in draft.task_folders:
            raise InvalidInput(f"{folder} and {draft.task_folders[case.id]} have the same name; rename one")
        draft.add(case, case.id)
        draft.task_folders[case.id] = folder
        if case.tests and download_in(case.tests.files):
            notes.add('These tests seem to download things, and then need network = "grading"', case.id)
        if not solution:
            notes.add("With no solution/solve.sh, these cannot be shown to be solvable", case.id)
    return draft


def copy_task(source: Path, target: Path) -> None:
    """Raises OSError. The copy is the author's to edit, even where the source could not be written."""
    partial = target.with_name(f".{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(source, partial, symlinks=True)
    for path in (partial, *partial.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
    if target.exists():
        shutil.rmtree(target)
    partial.rename(target)
