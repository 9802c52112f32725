"""Writing a download to the file that `--out` names."""

from collections.abc import Callable, Iterable
from pathlib import Path

from runstone.cli.client import Client
from runstone.cli.connection import connect
from runstone.cli.output import print_json, say
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.files import replacing


def save(out: Path, download: Callable[[Client], Iterable[bytes]], *, as_json: bool) -> None:
    try:
        if out.exists() and not out.is_file():
            raise InvalidInput(f"{out} is not a regular file.")
        with replacing(out.resolve()) as file, connect() as client:
            size = sum(map(file.write, download(client)))
    except OSError as error:
        raise InvalidInput(f"Cannot write {out}: {error.strerror}.") from None
    if as_json:
        print_json({"file": str(out), "bytes": size})
    else:
        say(f"Wrote {size:,} bytes to {out}.")
