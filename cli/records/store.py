"""The `.runstone/` folder. Each execution has a folder of its own, so parallel runs share no file."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from runstone.cli.records.files import json_bytes, write_atomically
from runstone.cli.records.formats import FORMAT, CommandRecord, Evaluation, GateRecord, Run
from runstone.engine.errors import InvalidInput, NotFound

ROOT = Path(".runstone")
RUN_PREFIX = "run_"

T = TypeVar("T")
E = TypeVar("E", bound=CommandRecord)


class _Versioned(msgspec.Struct):
    format: int


def new_id(prefix: str) -> str:
    """Ids sort by age, so finding the latest record reads no other."""
    return f"{prefix}{time.time_ns() // 1000:014x}{os.urandom(3).hex()}"


def is_run_id(text: str) -> bool:
    return re.fullmatch(RUN_PREFIX + "[0-9a-f]{20}", text) is not None


def run_folder(run_id: str) -> Path:
    return ROOT / "runs" / run_id


def evaluation_folder(run_id: str, evaluation_id: str) -> Path:
    return run_folder(run_id) / "evaluations" / evaluation_id


def path_of(record: CommandRecord | GateRecord) -> Path:
    if isinstance(record, GateRecord):
        return ROOT / "comparisons" / f"{record.id}.json"
    if isinstance(record, Evaluation):
        return evaluation_folder(record.run_id, record.id) / "evaluation.json"
    return run_folder(record.id) / "run.json"


def save(record: CommandRecord | GateRecord) -> None:
    write_atomically(path_of(record), json_bytes(record))


@contextmanager
def recording(folder: Path) -> Iterator[None]:
    """Makes the folder and holds its lock. The system frees the lock if this process is killed."""
    folder.mkdir(parents=True)
    # Without this, the first record would make every later run's tree dirty.
    if not (ROOT / ".gitignore").exists():
        write_atomically(ROOT / ".gitignore", b"*\n")
    with _locked(folder, fcntl.LOCK_EX):
        yield


def find_run(reference: str | None) -> Run:
    """The run with this id, or the latest with this label, or the latest of all."""
    by_id = reference is not None and is_run_id(reference)
    for path in run_paths():
        if by_id and path.parent.name != reference:
            continue
        run = read_execution(path, Run)
        if reference in (None, run.id, run.label):
            return run
    if reference is None:
        raise NotFound("No run is recorded in this folder. Record one with `runstone run --command CMD`.")
    raise NotFound(f"No run in this folder has the id or label '{reference}'. `runstone records` lists them.")


def is_latest(run: Run) -> bool:
    return next(run_paths(), None) == path_of(run)


def latest_evaluation(run: Run) -> Evaluation | None:
    paths = _newest_first(run_folder(run.id) / "evaluations", "evaluation.json")
    return next((read_execution(path, Evaluation) for path in paths), None)


def run_paths() -> Iterator[Path]:
    return _newest_first(ROOT / "runs", "run.json")


def comparison_paths() -> list[Path]:
    return sorted((ROOT / "comparisons").glob("cmp_*.json"), reverse=True)


def read(path: Path, kind: type[T]) -> T:
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).format > FORMAT:
            raise InvalidInput(f"{path} was written by a newer Runstone. Upgrade to read it.")
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{path} is damaged ({error}). Restore it or delete it.") from error


def read_execution(path: Path, kind: type[E]) -> E:
    record = read(path, kind)
    if record.status != "running":
        return record
    try:
        with _locked(path.parent, fcntl.LOCK_SH | fcntl.LOCK_NB):
            record = read(path, kind)  # It may have ended since the first read.
    except BlockingIOError:
        return record
    return replace(record, status="lost") if record.status == "running" else record


def _newest_first(parent: Path, file_name: str) -> Iterator[Path]:
    names = [entry.name for entry in os.scandir(parent)] if parent.is_dir() else []
    paths = (parent / name / file_name for name in sorted(names, reverse=True))
    return filter(Path.is_file, paths)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
