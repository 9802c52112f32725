"""An episode as a file for other tools, with only what its reader may see."""

from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.services.exports import tables
from runstone.api.services.reading import read_episode
from runstone.api.views.exports import ExportFormat
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.privacy import Access


class Format(NamedTuple):
    media_type: str
    suffix: str
    write: Callable[[Platform, Access], AsyncIterator[bytes]]


FORMATS: dict[ExportFormat, Format] = {
    "csv": Format("text/csv; charset=utf-8", ".csv", tables.csv_chunks),
    "jsonl": Format("application/x-ndjson", ".jsonl", tables.jsonl_chunks),
    "parquet": Format("application/vnd.apache.parquet", ".parquet", tables.parquet_chunks),
}


async def export_episode(
    platform: Platform, caller: Caller, episode_id: str, format_: ExportFormat
) -> AsyncIterator[bytes]:
    """Of the episode as it stands now, however long the writing takes."""
    return FORMATS[format_].write(platform, await read_episode(platform, caller, episode_id))
