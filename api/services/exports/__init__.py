"""An episode as a file for other tools, with only what its reader may see."""

from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.services import traces
from runstone.api.services.exports import atif, otlp, tables
from runstone.api.services.reading import read_episode
from runstone.api.views.exports import ExportFormat
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.privacy import Access

Writer = Callable[[Platform, Caller, Access], AsyncIterator[bytes]]


class Format(NamedTuple):
    media_type: str
    suffix: str
    write: Writer


def _table(write: Callable[[Platform, Access], AsyncIterator[bytes]]) -> Writer:
    return lambda platform, _, access: write(platform, access)


FORMATS: dict[ExportFormat, Format] = {
    "csv": Format("text/csv; charset=utf-8", ".csv", _table(tables.csv_chunks)),
    "jsonl": Format("application/x-ndjson", ".jsonl", _table(tables.jsonl_chunks)),
    "parquet": Format("application/vnd.apache.parquet", ".parquet", _table(tables.parquet_chunks)),
    "atif": Format("application/x-ndjson", ".atif.jsonl", atif.atif_chunks),
    "otlp": Format("application/x-ndjson", ".otlp.jsonl", otlp.otlp_chunks),
}


async def export_episode(
    platform: Platform, caller: Caller, episode_id: str, format_: ExportFormat
) -> AsyncIterator[bytes]:
    """Of the episode as it stands now, however long the writing takes."""
    if format_ == "otlp":
        # A run with no trace is refused before the file begins.
        await traces.trace(platform, caller, episode_id, limit=1)
    return FORMATS[format_].write(platform, caller, await read_episode(platform, caller, episode_id))
