"""Probes and the deployment's state."""

from litestar import Router, get
from litestar.params import FromQuery

from runstone.api.request import ApiRequest
from runstone.api.services import status
from runstone.api.views.common import Status
from runstone.api.views.status import Deployment
from runstone.engine.errors import Unavailable
from runstone.engine.log.database import is_answering


@get("/healthz", public=True)
async def show_health() -> Status:
    """The process is alive."""
    return Status("ok")


@get("/readyz", public=True)
async def show_readiness(request: ApiRequest) -> Status:
    """The database answers, and a built-in worker's self-test has ended."""
    platform = request.platform
    if platform.worker and not (platform.worker.tested.is_set() and platform.worker.engine_tested.is_set()):
        raise Unavailable("The sandbox's self-test has not ended yet.", code="NOT_READY")
    if not await is_answering(platform.pool, platform.url):
        # Anyone can call this, so it does not say where the database is.
        raise Unavailable("The database is not answering.", code="DATABASE_UNAVAILABLE")
    return Status("ready")


@get("/api/status", scope="admin")
async def show_status(request: ApiRequest, probe: FromQuery[bool] = False) -> Deployment:
    """The database, the queue and the workers. `probe` also tries signing and each provider."""
    return await status.deployment(request.platform, probe=probe)


HANDLERS = [Router("/", route_handlers=[show_health, show_readiness, show_status], tags=["Operations"])]
