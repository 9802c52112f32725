"""Metrics for Prometheus."""

from litestar import get

from runstone.api.request import ApiRequest
from runstone.api.services import metrics


@get("/metrics", scope=None, media_type="text/plain; version=0.0.4", tags=["Operations"])
async def show_metrics(request: ApiRequest) -> str:
    """The queue, the workers, the projections and signing, in Prometheus's text format. Any key will do."""
    return (await metrics.exposition(request.platform)).decode()


HANDLERS = [show_metrics]
