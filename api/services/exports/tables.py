"""An episode's rows as CSV, JSON Lines and Parquet. None of them is held whole in memory."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from runstone.api.platform import Platform
from runstone.api.services.exports.rows import StepRow, columns_of, step_rows
from runstone.api.services.spreadsheets import csv_lines
from runstone.engine.domain.privacy import Access

CHUNK_BYTES = 2**20
ROW_GROUP_BYTES = 64 * 2**20

_encode_lines = msgspec.json.Encoder().encode_lines


async def jsonl_chunks(platform: Platform, access: Access) -> AsyncIterator[bytes]:
    async for rows in step_rows(platform, access, await columns_of(platform, access)):
        yield _encode_lines(rows)


async def csv_chunks(platform: Platform, access: Access) -> AsyncIterator[bytes]:
    columns = await columns_of(platform, access)
    yield csv_lines([columns]).encode()
    async for rows in step_rows(platform, access, columns):
        yield (await asyncio.to_thread(csv_lines, (_flat(row).values() for row in rows))).encode()


async def parquet_chunks(platform: Platform, access: Access) -> AsyncIterator[bytes]:
    """The library that writes it pulls its rows and cannot await them, so they wait on disk."""
    columns = await columns_of(platform, access)
    with tempfile.TemporaryDirectory(prefix="runstone-export-") as folder:
        lines, parquet, row_bytes = Path(folder, "rows.jsonl"), Path(folder, "rows.parquet"), 1
        with lines.open("wb") as file:
            async for rows in step_rows(platform, access, columns):
                chunk = _encode_lines(map(_flat, rows))
                row_bytes = max(row_bytes, await asyncio.to_thread(file.write, chunk) // len(rows))
        await asyncio.to_thread(_convert, lines, parquet, columns, max(1, ROW_GROUP_BYTES // row_bytes))
        with parquet.open("rb") as written:
            while chunk := await asyncio.to_thread(written.read, CHUNK_BYTES):
                yield chunk


def _flat(row: StepRow) -> StepRow:
    return {
        name: msgspec.json.encode(cell).decode() if isinstance(cell, dict | tuple) else cell
        for name, cell in row.items()
    }


def _convert(lines: Path, parquet: Path, columns: dict[str, type], group_rows: int) -> None:
    from arro3.core import DataType, Field, Schema
    from arro3.io import read_json, write_parquet

    types = {int: DataType.int64(), float: DataType.float64(), bool: DataType.bool()}
    schema = Schema([Field(name, types.get(kind, DataType.string())) for name, kind in columns.items()])
    # The library keeps the interpreter's lock throughout. A Python file lets go of it at each read from disk.
    with lines.open("rb", buffering=CHUNK_BYTES) as file:
        batches = read_json(file, schema, batch_size=min(group_rows, 1_000))
        write_parquet(batches, parquet, compression="snappy", max_row_group_size=group_rows)
