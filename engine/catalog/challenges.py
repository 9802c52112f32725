"""Publishing a challenge, and reading back any version of it."""

import asyncio
from collections import OrderedDict
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec import Struct

from runstone.engine.catalog.publishing import store_version
from runstone.engine.domain.challenge import Case, Challenge, Definition, group_into_tasks
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.events import ChallengeRef, parts, wire
from runstone.engine.domain.events.catalog import (
    LOG_STREAM,
    ChallengeChecked,
    ChallengePartStored,
    ChallengePublished,
    EnvironmentBound,
)
from runstone.engine.domain.subset import Ordinals, Places, ordinals_of
from runstone.engine.errors import NotFound, UnknownName, WrongState
from runstone.engine.judging.judges import JUDGES
from runstone.engine.log.store import EventLog

VERSIONS_IN_MEMORY = 16
BYTES_IN_MEMORY = 256_000_000


class PublishedVersion(Struct, frozen=True):
    id: str
    published: ChallengePublished
    time_us: int
    latest_version: int
    binding: EnvironmentBound | None
    checked: bool

    @property
    def ref(self) -> ChallengeRef:
        facts = self.published
        return ChallengeRef(self.id, facts.slug, facts.owner, facts.version, facts.digest, facts.cases_digest)

    @property
    def sandboxed(self) -> bool:
        return self.published.blueprint.sandboxed

    @property
    def needs_runtime(self) -> bool:
        return self.sandboxed or JUDGES[self.published.judge].runs_code

    def has_private_cases_online(self, subset: Places | None) -> bool:
        """Whether a run would give a network to a trial of a private case."""
        facts = self.published
        has_private = bool(subset.private) if subset else facts.public_cases < facts.cases
        return has_private and facts.blueprint.network != "none"


class Suite:
    """One version's content, with its cases grouped as episodes number them."""

    def __init__(self, challenge: Challenge, stored_bytes: int = 0) -> None:
        self.challenge, self.stored_bytes = challenge, stored_bytes

    @cached_property
    def all_tasks(self) -> list[list[Case]]:
        return group_into_tasks(self.challenge)

    @cached_property
    def public_tasks(self) -> list[list[Case]]:
        return group_into_tasks(self.challenge, public_only=True)

    @cached_property
    def public_cases(self) -> list[Case]:
        return [parts.without_tests(case) for case in self.challenge.cases if case.visibility == "public"]

    @cached_property
    def ordinals(self) -> Ordinals:
        return ordinals_of(self.challenge)

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.challenge.cases}


class ChallengeCatalog:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._suites: OrderedDict[tuple[str, int], Suite] = OrderedDict()
        self._loading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def find(self, id_or_slug: str, version: int | None = None) -> PublishedVersion:
        stream = challenge_id(id_or_slug)
        stored = await self._log.read_stream(
            stream, types=wire.wire_types(ChallengePublished, ChallengeChecked, EnvironmentBound)
        )
        history = [row.decoded() for row in stored]
        versions = [
            (each.event, each.time_us) for each in history if isinstance(each.event, ChallengePublished)
        ]
        bindings = [each.event for each in history if isinstance(each.event, EnvironmentBound)]
        if not versions:
            raise UnknownName("challenge", id_or_slug)
        if version is not None and not 1 <= version <= len(versions):
            raise NotFound(f"{id_or_slug} has no version {version}; its latest is {len(versions)}.")
        published, time_us = versions[(version or len(versions)) - 1]
        checked = {each.event.version for each in history if isinstance(each.event, ChallengeChecked)}
        binding = bindings[-1] if bindings else None
        return PublishedVersion(
            stream, published, time_us, len(versions), binding, published.version in checked
        )

    async def definition(self, challenge: PublishedVersion) -> Definition:
        """Its public part alone, with no case read."""
        definition = await self._log.read_content(challenge.id, challenge.published.parts[0], Definition)
        if definition is None:
            raise _erased(challenge.ref)
        return definition

    async def suite(self, ref: ChallengeRef) -> Suite:
        # Counting erasures keeps erased content from living on in memory.
        erasures = await self._log.pool.fetchval(
            "SELECT max(version) FROM events WHERE stream = $1", LOG_STREAM
        )
        key = (ref.digest, erasures or 0)
        # Requests that come together share one copy.
        async with self._loading.setdefault(ref.digest, asyncio.Lock()):
            if key not in self._suites:
                self._suites[key] = await self._read(ref)
                while len(self._suites) > 1 and self._holds_too_much():
                    self._suites.popitem(last=False)
            self._suites.move_to_end(key)
            return self._suites[key]

    def _holds_too_much(self) -> bool:
        held = sum(suite.stored_bytes for suite in self._suites.values())
        return len(self._suites) > VERSIONS_IN_MEMORY or held > BYTES_IN_MEMORY

    async def publish(
        self, challenge: Challenge, by: str, *, operator: bool, checked: bool = False
    ) -> PublishedVersion:
        version = await store_version(self._log, challenge, by, operator=operator, checked=checked)
        return await self.find(challenge.slug, version)

    async def _read(self, ref: ChallengeRef) -> Suite:
        found = await self.find(ref.id, ref.version)
        contents = []
        for row in (await self._log.read_versions(ref.id, found.published.parts)).values():
            event = row.decoded().event
            if row.content is None or not isinstance(event, ChallengePartStored):
                raise _erased(ref)
            contents.append((event, row.content))
        return Suite(
            await asyncio.to_thread(parts.assemble, contents), sum(len(data) for _, data in contents)
        )


def _erased(ref: ChallengeRef) -> WrongState:
    message = f"Part of {ref.slug} version {ref.version} was erased. Publish it again."
    return WrongState(message, code="CONTENT_ERASED")
