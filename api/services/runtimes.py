"""Where a challenge would run now."""

from runstone.api.platform import Platform
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain.availability import Availability, availability, current_environment
from runstone.engine.domain.challenge import SandboxType
from runstone.engine.domain.environment import Environment
from runstone.engine.errors import WrongState
from runstone.engine.running.roster import live_workers


async def runtime_for(
    platform: Platform, sandbox_type: SandboxType, bound: Environment | None = None
) -> tuple[Availability, Environment | None]:
    await platform.self_tested()
    workers = [worker.runtime or worker.problem or "" for worker in await live_workers(platform.pool)]
    return availability(sandbox_type, enabled=platform.settings.sandbox.enabled, workers=workers, bound=bound)


async def placement(
    platform: Platform, challenge: PublishedVersion, chosen: Environment | None = None
) -> tuple[Availability | None, Environment | None]:
    """The environment is None where no run can start. A model-only challenge has no availability."""
    binding = challenge.binding
    bound = chosen or (binding.environment if binding and binding.enabled else None)
    if challenge.sandboxed:
        return await runtime_for(platform, challenge.published.blueprint.sandbox_type, bound)
    current = current_environment(None)
    return None, current if not bound or Environment(
        None, bound.verifier, bound.evaluator
    ) == current else None


async def require_environment(
    platform: Platform, challenge: PublishedVersion, chosen: Environment | None = None
) -> Environment:
    runtime, environment = await placement(platform, challenge, chosen)
    if environment:
        return environment
    if runtime:
        raise WrongState(runtime.message, code="SANDBOX_RUNTIME_UNAVAILABLE")
    message = "This run's environment has an evaluator that this release does not. Bind a new version."
    raise WrongState(message, code="ENVIRONMENT_UNAVAILABLE")
