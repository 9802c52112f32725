"""Files that are either wholly there or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from runstone.engine.errors import InvalidInput
from runstone.engine.proof.files import replacing

_encoder = msgspec.json.Encoder(decimal_format="number")


def json_bytes(value: object) -> bytes:
    return msgspec.json.format(_encoder.encode(value), indent=2) + b"\n"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, private=False) as file:
        file.write(content)


@contextmanager
def explained_file_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidInput(f"{error.filename or 'Cannot write here'}: {error.strerror}.") from error
