"""The records of a Parquet file, with values as the JSON reader gives them."""

import json
import math
import struct
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runstone.engine.authoring.files import Records
from runstone.engine.authoring.json_records import Number
from runstone.engine.authoring.limits import MAX_CHALLENGE_BYTES
from runstone.engine.errors import InvalidInput, TooLarge

if TYPE_CHECKING:
    from arro3.core import RecordBatch

_MAGIC = b"PAR1"
_ROWS_IN_A_BATCH = 256


def parquet_records(path: Path) -> Records:
    number = size = 0
    for batch, class_names in _batches(path):
        if (size := size + batch.nbytes) > 2 * MAX_CHALLENGE_BYTES:
            raise TooLarge(f"the file unpacks to over {2 * MAX_CHALLENGE_BYTES:,} bytes")
        names = batch.column_names
        columns = [
            [_plain(class_names.get(name, {}).get(v, v) if type(v) is int else v) for v in column.to_pylist()]
            for name, column in zip(names, batch.columns, strict=True)
        ]
        for cells in zip(*columns, strict=True):
            number += 1
            yield number, dict(zip(names, cells, strict=True))


def _batches(path: Path) -> Iterator[tuple["RecordBatch", dict[str, dict[int, str]]]]:
    from arro3.io import read_parquet

    try:
        with path.open("rb") as file:
            start = file.read(len(_MAGIC))
            file.seek(max(path.stat().st_size - len(_MAGIC), 0))
            if not start == file.read() == _MAGIC:
                raise ValueError("it may be an unfinished download, or a Git LFS pointer")
        reader = read_parquet(path, batch_size=_ROWS_IN_A_BATCH)
        class_names = _class_names(reader.schema.metadata.get(b"huggingface", b"{}"))
        for batch in reader:
            yield batch, class_names
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    # The reader reports some damage by a Rust panic, which is no Exception.
    except BaseException as error:
        raise InvalidInput(f"the file cannot be read as Parquet: {error}") from None


def _class_names(metadata: bytes) -> dict[str, dict[int, str]]:
    """Hugging Face stores a class as a number, and the classes' names beside the data."""
    features = json.loads(metadata).get("info", {}).get("features") or {}
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("names") and not str(feature["names"][0]).isdecimal()
    }


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | bool | bytes):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, float):
        return None if math.isnan(value) else Number(_as_it_was_typed(value))
    return Number(value) if isinstance(value, int | Decimal) else str(value)


def _as_it_was_typed(value: float) -> float:
    """1.1 in a column of 32-bit numbers arrives as 1.100000023841858."""
    short = float(f"{value:.7g}")
    is_widened = abs(short) < 1e38 and struct.unpack("f", struct.pack("f", short))[0] == value
    return short if is_widened and len(repr(value)) > 15 else value
