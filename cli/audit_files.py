"""Reading what an auditor kept: keys, checkpoints and receipts, as shells and editors save them."""

import contextlib
import json
from io import BufferedReader
from pathlib import Path

import msgspec

from runstone.engine.audit.receipt import Receipt
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.notes import PublicKey
from runstone.engine.proof.statements import Checkpoint, NotProved

MAX_KEPT_BYTES = 64 * 2**20


def open_file(path: Path) -> BufferedReader:
    try:
        return path.open("rb", buffering=2**20)  # type: ignore[return-value]
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def read_key(given: str) -> PublicKey:
    """`given` is the key itself, or the name of a file that holds it."""
    with contextlib.suppress(InvalidInput):
        return PublicKey.parse(given.strip())
    with contextlib.suppress(OSError):
        if Path(given).exists():
            return PublicKey.parse(_read_text(Path(given)).strip())
    # What was given is not repeated, since it may be a secret key given by mistake.
    raise InvalidInput(
        "--key is not a public key, and there is no file of that name. "
        "Give the whole line that `runstone audit key` prints, or a file that holds it."
    )


def read_kept(path: Path) -> Checkpoint:
    """From what `audit checkpoint` or `audit receipt` printed, with or without --json."""
    text = _read_text(path)
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        saved = json.loads(text)
        text = str(saved.get("checkpoint", saved)["note"] if isinstance(saved, dict) else "")
    try:
        return Checkpoint.parse(text.strip() + "\n")
    except InvalidInput as problem:
        raise InvalidInput(f"{path}: {problem.message}") from None


def is_receipt(file: BufferedReader) -> bool:
    start = file.peek()
    return b'"runstone-export"' not in start[:40] and b'"runstone-receipt"' in start


def read_receipt(file: BufferedReader) -> Receipt:
    try:
        return msgspec.json.decode(file.read(MAX_KEPT_BYTES).decode("utf-8-sig"), type=Receipt)
    except (ValueError, RecursionError) as error:
        raise NotProved(f"The receipt is malformed: {error}") from None


def _read_text(path: Path) -> str:
    with open_file(path) as file:
        return file.read(MAX_KEPT_BYTES).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
