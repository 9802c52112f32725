"""Writing an episode to a file for other tools."""

from pathlib import Path

from runstone.api.views.exports import ExportFormat
from runstone.cli.output import AsJson
from runstone.cli.saving import save
from runstone.engine.errors import InvalidInput

_BY_SUFFIX: dict[str, ExportFormat] = {
    ".atif.jsonl": "atif",
    ".otlp.jsonl": "otlp",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}


def export(
    episode_id: str, /, *, out: Path, format: ExportFormat | None = None, as_json: AsJson = False
) -> None:
    """Write an episode to a file, with what you may see of it.

    Parameters
    ----------
    out
        The file. It is written whole or not at all, and only you can read it.
    format
        A table of steps (csv, jsonl, parquet), Harbor's trajectories (atif) or an OpenTelemetry trace (otlp).
        By default, the one that the file's name ends in.
    """
    named = (each for suffix, each in _BY_SUFFIX.items() if out.name.lower().endswith(suffix))
    if (chosen := format or next(named, None)) is None:
        raise InvalidInput(f"Give --format, or end the file's name in one of: {', '.join(_BY_SUFFIX)}.")
    save(out, lambda client: client.episodes.export(episode_id, chosen), as_json=as_json)
