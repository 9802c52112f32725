"""Environments. Changing one changes how runs are judged, so it takes a person who is signed in."""

from msgspec.structs import replace

from runstone.api.paging import cut, page_size
from runstone.api.platform import Platform
from runstone.api.services import starting
from runstone.api.services.challenges import binding_of
from runstone.api.services.reading import is_keeper
from runstone.api.services.runtimes import runtime_for
from runstone.api.views.catalog import (
    BoundChallenge,
    EnvironmentDefinition,
    EnvironmentVersion,
    NewBinding,
    NewEnvironment,
    NewEnvironmentRun,
    NewEnvironmentVersion,
)
from runstone.api.views.challenges import Binding
from runstone.api.views.common import Page, as_time
from runstone.api.views.episodes import Episode
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog import environments
from runstone.engine.catalog.environments import NamedEnvironment, find_environment
from runstone.engine.domain.environment import Environment, current_environment
from runstone.engine.domain.events.catalog import EnvironmentBound
from runstone.engine.errors import Forbidden, WrongState
from runstone.projections.catalog import queries as catalog


async def list_(platform: Platform, *, limit: int, cursor: str | None = None) -> Page[EnvironmentDefinition]:
    await platform.projector.caught_up("catalog")
    found = await catalog.environments(platform.pool, after=cursor, limit=page_size(limit) + 1)
    listed, next_cursor = cut(found, limit, lambda each: each.event.name)
    return Page([await show(platform, each.id) for each in listed], next_cursor)


async def show(platform: Platform, name: str) -> EnvironmentDefinition:
    named = await find_environment(platform.log, name)
    await platform.projector.caught_up("catalog")
    bindings = [
        BoundChallenge(challenge.slug, challenge.owner, bound.version, bound.by)
        for challenge, bound in await catalog.bindings(platform.pool, named.defined.name)
    ]
    return replace(_definition(named), bindings=bindings)


async def define(platform: Platform, caller: Caller, asked: NewEnvironment) -> EnvironmentDefinition:
    return _definition(
        await environments.define_environment(platform.log, caller.user, asked.name, asked.description)
    )


async def publish(
    platform: Platform, caller: Caller, name: str, asked: NewEnvironmentVersion
) -> EnvironmentVersion:
    named = await find_environment(platform.log, name)
    if not is_keeper(caller, named.defined.owner):
        raise Forbidden("Only the environment's owner or an operator can publish a version of it.")
    frozen = await _to_freeze(platform, asked)
    number = await environments.publish_environment(platform.log, named.id, caller.user, frozen)
    return _definition(await find_environment(platform.log, named.id)).versions[number - 1]


async def bind(platform: Platform, caller: Caller, name: str, asked: NewBinding) -> Binding:
    named, challenge = (
        await find_environment(platform.log, name),
        await platform.challenges.find(asked.challenge),
    )
    if not is_keeper(caller, challenge.published.owner):
        raise Forbidden("Only the challenge's owner or an operator can bind an environment to it.")
    if not asked.enabled:
        ended = await environments.unbind_environment(
            platform.log, challenge.id, caller.user, named.defined.name, asked.version
        )
        return binding_of(challenge, ended)
    version = named.version(asked.version)
    if challenge.needs_runtime and version.environment.runtime is None:
        raise WrongState("This version is model-only, and the challenge runs programs.")
    if version.environment.runtime and not challenge.needs_runtime:
        raise WrongState(
            "This version has a runtime, which the runs of a model-only challenge would not record. "
            "Publish a model-only version, and bind that."
        )
    bound = EnvironmentBound(caller.user, named.defined.name, version.version, version.environment, True)
    await environments.bind_environment(platform.log, challenge.id, bound)
    return binding_of(challenge, bound)


async def run(platform: Platform, caller: Caller, asked: NewEnvironmentRun, token: str) -> Episode:
    """A platform run in the named version, whatever the challenge is bound to."""
    version = (await find_environment(platform.log, asked.environment)).version(asked.version)
    return await starting.start(platform, caller, asked, token, version.environment)


async def _to_freeze(platform: Platform, asked: NewEnvironmentVersion) -> Environment:
    """A version is permanent, so one is never made without the runtime that was expected of it."""
    if asked.runtime or asked.model_only or not platform.settings.sandbox.enabled:
        return current_environment(asked.runtime)
    runtime, environment = await runtime_for(platform, "python")
    if environment is None:
        message = f"There is no runtime to freeze, so nothing was published. {runtime.message}"
        raise WrongState(message, code="SANDBOX_RUNTIME_UNAVAILABLE")
    return environment


def _definition(named: NamedEnvironment) -> EnvironmentDefinition:
    versions = [
        EnvironmentVersion(
            event.version, event.environment.digest, event.environment, event.by, as_time(time_us)
        )
        for event, time_us in named.versions
    ]
    defined = named.defined
    return EnvironmentDefinition(named.id, defined.name, defined.description, defined.owner, versions)
