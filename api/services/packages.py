"""Fixing a challenge's packages as it is published."""

import contextlib

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain.challenge import Challenge
from runstone.engine.errors import InvalidInput, NotFound, WrongState
from runstone.sandbox.packages.store import resolve
from runstone.sandbox.packages.target import like_this_host
from runstone.sandbox.packages.wheel import PackagesUnavailable


async def with_wheels(platform: Platform, challenge: Challenge) -> Challenge:
    """The latest version's wheels stand while the requirements do, unless they fit no sandbox any more."""
    latest = None
    with contextlib.suppress(NotFound):
        latest = await platform.challenges.find(challenge.slug)
    blueprint, earlier = challenge.blueprint, latest.published.blueprint if latest else None
    targets = [like_this_host(version) for version in await _python_versions(platform, latest)]
    wheels = earlier.wheels if earlier and earlier.packages == blueprint.packages else ()
    if not wheels or (targets and all(target.misfit_among(wheels) for target in targets)):
        if not targets and platform.settings.sandbox.image:
            message = "Only a worker can say which Python the packages must fit, and none has a sandbox."
            raise WrongState(f"{message} An operator can start one.", code="SANDBOX_RUNTIME_UNAVAILABLE")
        try:
            wheels = await resolve(blueprint.packages, targets[0] if targets else like_this_host())
        except PackagesUnavailable as problem:
            raise InvalidInput(f"blueprint.packages: {problem}", code="PACKAGES_UNAVAILABLE") from None
    return replace(challenge, blueprint=replace(blueprint, wheels=wheels))


async def _python_versions(platform: Platform, latest: PublishedVersion | None) -> list[str]:
    """Of the sandboxes that the challenge could run in. The first is the one that a new run would get."""
    if latest and (bound := latest.binding) and bound.enabled and bound.environment.runtime:
        return [bound.environment.runtime.python_version]
    await platform.self_tested()
    return [worker.runtime.python_version for worker in await platform.workers() if worker.runtime]
