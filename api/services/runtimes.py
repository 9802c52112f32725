"""Where a challenge would run now."""

from runstone.api.platform import Platform
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain.availability import Availability, availability, workspace_availability
from runstone.engine.domain.challenge import SandboxType
from runstone.engine.domain.environment import Environment, current_environment, environments_with
from runstone.engine.errors import WrongState
from runstone.engine.judging.judges import JUDGES
from runstone.engine.judging.versions import has_judge
from runstone.sandbox.packages.wheel import Wheels


async def runtime_for(
    platform: Platform,
    sandbox_type: SandboxType,
    judge_type: str | None = None,
    bound: Environment | None = None,
    packages: Wheels = (),
) -> tuple[Availability, Environment | None]:
    await platform.self_tested()
    workers = [worker.runtime or worker.problem or "" for worker in await platform.workers()]
    return availability(
        sandbox_type,
        enabled=platform.settings.sandbox.enabled,
        workers=workers,
        judge_type=judge_type,
        bound=bound,
        packages=packages,
    )


async def placement(
    platform: Platform,
    challenge: PublishedVersion,
    chosen: Environment | None = None,
    *,
    judge_type: str | None = None,
) -> tuple[Availability | None, Environment | None]:
    """The environment is None where no run can start. With no code to run, there is no availability."""
    binding, blueprint = challenge.binding, challenge.published.blueprint
    bound = chosen.of_worker if chosen else (binding.environment if binding and binding.enabled else None)
    judge_type = judge_type or challenge.published.judge
    if bound and not has_judge(bound.evaluator, judge_type):
        return None, None
    if challenge.sandboxed:
        return await runtime_for(platform, blueprint.sandbox_type, judge_type, bound, blueprint.wheels)
    if JUDGES[judge_type].runs_code:
        return await runtime_for(platform, "python", judge_type, bound, blueprint.wheels)
    environment = (
        Environment(None, bound.verifier, bound.evaluator) if bound else current_environment(None, judge_type)
    )
    if environment not in environments_with(None):
        return None, None
    if not blueprint.has_workspace:
        return None, environment
    # A task's images belong to its challenge version, so no worker's runtime is part of the environment.
    await platform.engine_tested()
    found = workspace_availability(
        blueprint.network, enabled=platform.settings.has_workspaces, workers=await platform.workers()
    )
    return found, environment if found.available else None


async def require_environment(
    platform: Platform,
    challenge: PublishedVersion,
    chosen: Environment | None = None,
    *,
    judge_type: str | None = None,
) -> Environment:
    runtime, environment = await placement(platform, challenge, chosen, judge_type=judge_type)
    if environment:
        return environment
    if runtime:
        raise WrongState(runtime.message, code="SANDBOX_RUNTIME_UNAVAILABLE")
    message = "This release cannot run this judge under that environment's evaluator. Bind a new version."
    raise WrongState(message, code="ENVIRONMENT_UNAVAILABLE")
