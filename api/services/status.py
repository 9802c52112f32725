"""The state of the deployment, for operators."""

import asyncio

from runstone import __version__
from runstone.api.platform import Platform
from runstone.api.services.queue import queue_depth
from runstone.api.services.runtimes import runtime_for
from runstone.api.views.status import Deployment, Provider
from runstone.engine.errors import Unavailable
from runstone.engine.providers.client import ModelClient


async def deployment(platform: Platform, *, probe: bool = False) -> Deployment:
    """With `probe`, signs a checkpoint and asks each provider for its list of models."""
    runtime, _ = await runtime_for(platform, "python")
    ((database, fsync),) = await platform.pool.fetch(
        "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    queued, running = await queue_depth(platform)
    return Deployment(
        version=__version__,
        database=f"PostgreSQL {database}",
        durable=fsync == "on",
        signing_problem=await _signing_problem(platform, probe),
        events=await platform.log.size(),
        queued=queued,
        running=running,
        runtime=runtime,
        workers=await platform.workers(),
        providers=await _probed(platform) if probe else None,
    )


async def _signing_problem(platform: Platform, probe: bool) -> str | None:
    try:
        if probe:
            await platform.notary.checkpoint()
    except Unavailable as refusal:
        return refusal.message
    return platform.notary.refusal.message if platform.notary.refusal else None


async def _probed(platform: Platform) -> list[Provider]:
    providers = platform.settings.providers
    async with ModelClient(providers) as client:
        problems = await asyncio.gather(*map(client.probe, providers))
    return [
        Provider(name, providers[name].type, problem)
        for name, problem in zip(providers, problems, strict=True)
    ]
