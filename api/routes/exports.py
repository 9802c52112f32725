"""An episode as a file."""

from litestar import get
from litestar.params import FromPath, FromQuery
from litestar.response import Stream

from runstone.api.downloads import saved_as
from runstone.api.request import ApiRequest
from runstone.api.services.exports import FORMATS, export_episode
from runstone.api.views.exports import ExportFormat


@get(
    "/api/episodes/{id:str}/export",
    scope="read:episodes",
    or_scope="run:episodes",
    media_type="application/octet-stream",
    tags=["Episodes"],
)
async def export_steps(
    request: ApiRequest, id: FromPath[str], format: FromQuery[ExportFormat] = "jsonl"
) -> Stream:
    """A row for each step that you may see, with its prompt, reply, verdict, tags, tokens and cost.

    `atif` gives a trajectory for each task instead, and `otlp` the run's trace for OpenTelemetry.
    """
    chunks, chosen = await export_episode(request.platform, request.caller, id, format), FORMATS[format]
    return Stream(chunks, media_type=chosen.media_type, headers=saved_as(id + chosen.suffix))


HANDLERS = [export_steps]
