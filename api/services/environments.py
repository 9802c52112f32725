"""Environments. Changing one changes how runs are judged, so it takes a person who is signed in."""

from runstone.api.paging import cut, page_size
from runstone.api.platform import Platform
from runstone.api.services import starting
from runstone.api.services.challenges import binding_of
from runstone.api.services.reading import is_keeper
from runstone.api.services.runtimes import runtime_for
from runstone.api.views.catalog import (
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
from runstone.engine.domain.environment import current_environment
from runstone.engine.domain.events.catalog import EnvironmentBound
from runstone.engine.errors import Forbidden, WrongState
from runstone.projections.catalog import queries as catalog


async def list_(
    platform: Platform, caller: Caller, *, limit: int, cursor: str | None = None
) -> Page[EnvironmentDefinition]:
    await platform.projector.caught_up("catalog")
    found = await catalog.environments(platform.pool, after=cursor, limit=page_size(limit) + 1)
    listed, next_cursor = cut(found, limit, lambda each: each.event.name)
    return Page([await show(platform, caller, each.id) for each in listed], next_cursor)


async def show(platform: Platform, caller: Caller, name: str) -> EnvironmentDefinition:
    return _definition(await find_environment(platform.log, name))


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
    if asked.runtime:
        frozen = current_environment(asked.runtime)
    else:
        frozen = (await runtime_for(platform, "python"))[1] or current_environment(None)
    number = await environments.publish_environment(platform.log, named.id, caller.user, frozen)
    return (await show(platform, caller, named.id)).versions[number - 1]


async def bind(platform: Platform, caller: Caller, name: str, asked: NewBinding) -> Binding:
    named, challenge = (
        await find_environment(platform.log, name),
        await platform.challenges.find(asked.challenge),
    )
    if not is_keeper(caller, challenge.published.owner):
        raise Forbidden("Only the challenge's owner or an operator can bind an environment to it.")
    version = named.version(asked.version)
    if challenge.sandboxed and version.environment.runtime is None:
        raise WrongState("This version has no runtime, and the challenge runs programs.")
    bound = EnvironmentBound(
        caller.user, named.defined.name, version.version, version.environment, asked.enabled
    )
    await environments.bind_environment(platform.log, challenge.id, bound)
    return binding_of(bound)


async def run(platform: Platform, caller: Caller, asked: NewEnvironmentRun, token: str) -> Episode:
    """A platform run in the named version, whatever the challenge is bound to."""
    version = (await find_environment(platform.log, asked.environment)).version(asked.version)
    return await starting.start(platform, caller, asked, token, version.environment)


def _definition(named: NamedEnvironment) -> EnvironmentDefinition:
    versions = [
        EnvironmentVersion(
            event.version, event.environment.digest, event.environment, event.by, as_time(time_us)
        )
        for event, time_us in named.versions
    ]
    defined = named.defined
    return EnvironmentDefinition(named.id, defined.name, defined.description, defined.owner, versions)
