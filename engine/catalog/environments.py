"""Named environments, their immutable versions, and binding one to a challenge."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.events.catalog import EnvironmentBound, EnvironmentDefined, EnvironmentPublished
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.errors import InvalidInput, NotFound, UnknownName, WrongState
from runstone.engine.log.appending import NewEvent
from runstone.engine.log.store import EventLog


class NamedEnvironment(Struct, frozen=True):
    id: str
    defined: EnvironmentDefined
    time_us: int
    versions: list[tuple[EnvironmentPublished, int]]

    def version(self, number: int | None) -> EnvironmentPublished:
        if not 1 <= (number := len(self.versions) if number is None else number) <= len(self.versions):
            raise NotFound(
                f"The environment {self.defined.name} has no published version {number or ''}".strip()
            )
        return self.versions[number - 1][0]


async def define_environment(log: EventLog, owner: str, name: str, description: str) -> NamedEnvironment:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,63}", name) or name == "runs":
        raise InvalidInput(
            "An environment's name may hold up to 64 of a-z, 0-9, '.' and '-', and not be 'runs'."
        )
    defined = EnvironmentDefined(owner, name, description)

    def decide(history: list[Recorded]) -> Sequence[NewEvent]:
        if history and history[0].event != defined:
            raise WrongState(f"An environment named {name} exists already.")
        return [] if history else [NewEvent(defined)]

    await log.update(derived_id("env", name), decide)
    return await find_environment(log, name)


async def find_environment(log: EventLog, id_or_name: str) -> NamedEnvironment:
    is_id = re.fullmatch(r"env_[0-9a-f]+", id_or_name)
    history = await log.history(id_or_name if is_id else derived_id("env", id_or_name))
    if not history or not isinstance(defined := history[0].event, EnvironmentDefined):
        raise UnknownName("environment", id_or_name)
    return NamedEnvironment(history[0].stream, defined, history[0].time_us, _versions(history))


async def publish_environment(log: EventLog, stream: str, by: str, environment: Environment) -> int:
    """The version's number. An environment that was published before keeps its number."""

    def numbers(history: list[Recorded]) -> list[int]:
        return [event.version for event, _ in _versions(history) if event.environment == environment]

    def decide(history: list[Recorded]) -> Sequence[NewEvent]:
        return [] if numbers(history) else [NewEvent(EnvironmentPublished(by, len(history), environment))]

    return numbers(await log.update(stream, decide))[0]


async def bind_environment(log: EventLog, challenge_id: str, binding: EnvironmentBound) -> None:
    await log.update(
        challenge_id, lambda history: [] if history[-1].event == binding else [NewEvent(binding)]
    )


async def unbind_environment(
    log: EventLog, challenge_id: str, by: str, name: str, version: int | None
) -> EnvironmentBound:
    """Ends the challenge's binding only if it is to this environment, and to `version` if that is given."""

    def latest(history: list[Recorded]) -> EnvironmentBound:
        bindings = [each.event for each in history if isinstance(each.event, EnvironmentBound)]
        if bindings and bindings[-1].name == name and version in (None, bindings[-1].version):
            return bindings[-1]
        now = "nothing"
        if bindings and bindings[-1].enabled:
            now = f"{bindings[-1].name}, version {bindings[-1].version}"
        raise WrongState(f"That binding does not exist: the challenge is bound to {now}.", code="NOT_BOUND")

    def decide(history: list[Recorded]) -> Sequence[NewEvent]:
        bound = latest(history)
        return [NewEvent(replace(bound, by=by, enabled=False))] if bound.enabled else []

    return latest(await log.update(challenge_id, decide))


def _versions(history: list[Recorded]) -> list[tuple[EnvironmentPublished, int]]:
    return [(each.event, each.time_us) for each in history if isinstance(each.event, EnvironmentPublished)]
