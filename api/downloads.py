"""Replies that are files."""

from urllib.parse import quote


def saved_as(name: str) -> dict[str, str]:
    """The headers of one. A proxy is told to pass it on as it is written."""
    return {
        "Content-Disposition": f'attachment; filename="{quote(name, safe="")}"',
        "X-Accel-Buffering": "no",
    }
