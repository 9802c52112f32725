"""Text files, read with a bound on their size."""

import gzip
import re
import zlib
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from typing import Any
from zipfile import BadZipFile

from runstone.engine.authoring.limits import MAX_CHALLENGE_BYTES
from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.judging.text import with_lf

# Each row's number, and its object or the refusal of it.
Records = Iterator[tuple[int, Any]]

_CHUNK_BYTES = 1 << 18
_LINE = re.compile(r"[^\n]++\n?|\n")


def lines_of(text: str) -> Iterator[str]:
    # `str.splitlines` would also cut at a form feed or U+2028.
    return (line[0] for line in _LINE.finditer(text))


def yaml_document(text: str) -> Any:
    import yaml

    try:
        # This loader leaves every value as the text that was written.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"not valid YAML: {error}") from None


def read_named_text(path: Traversable, limit: int = MAX_CHALLENGE_BYTES) -> str:
    """As `read_text`, with the file's name in a refusal."""
    try:
        return read_text(path, limit)
    except InvalidInput as refusal:
        raise type(refusal)(f"{path}: {refusal.message}") from None


def read_text(path: Traversable, limit: int = MAX_CHALLENGE_BYTES) -> str:
    """UTF-8 with any line ends, and gzipped if its name says so. A refusal does not name the file."""
    data = bytearray()
    try:
        with path.open("rb") as stored:
            stream = gzip.GzipFile(fileobj=stored) if path.name.lower().endswith(".gz") else stored
            while chunk := stream.read(_CHUNK_BYTES):
                data += chunk
                if len(data) > limit:
                    raise TooLarge(f"the file is over the limit of {limit:,} bytes")
        return with_lf(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except (OSError, EOFError, zlib.error, BadZipFile, RuntimeError) as error:
        raise InvalidInput(f"the file cannot be read: {getattr(error, 'strerror', None) or error}") from None
