"""Publishing a challenge, and reading back any version of it."""

import asyncio
import contextlib
from collections import OrderedDict
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec import Struct

from runstone.engine.domain.challenge import Case, Challenge, Definition, group_into_tasks, judge_type
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.events import ChallengeRef, parts, wire
from runstone.engine.domain.events.catalog import (
    LOG_STREAM,
    ChallengePartStored,
    ChallengePublished,
    EnvironmentBound,
)
from runstone.engine.domain.privacy import reads_everything
from runstone.engine.errors import Forbidden, NotFound, WrongState
from runstone.engine.log.appending import Blob, Conflict, Entry
from runstone.engine.log.store import EventLog, StoredEvent, head_of

VERSIONS_IN_MEMORY = 16
BYTES_IN_MEMORY = 256_000_000


class PublishedVersion(Struct, frozen=True):
    id: str
    published: ChallengePublished
    time_us: int
    latest_version: int
    binding: EnvironmentBound | None

    @property
    def ref(self) -> ChallengeRef:
        facts = self.published
        return ChallengeRef(self.id, facts.slug, facts.owner, facts.version, facts.digest, facts.cases_digest)

    @property
    def sandboxed(self) -> bool:
        return self.published.blueprint.sandbox_type != "none"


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
        return [case for case in self.challenge.cases if case.visibility == "public"]

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.challenge.cases}


class Challenges:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._suites: OrderedDict[tuple[str, int], Suite] = OrderedDict()
        self._loading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def find(self, id_or_slug: str, version: int | None = None) -> PublishedVersion:
        stream = challenge_id(id_or_slug)
        stored = await self._log.read_stream(
            stream, types=wire.wire_types(ChallengePublished, EnvironmentBound)
        )
        history = [row.decoded() for row in stored]
        versions = [
            (each.event, each.time_us) for each in history if isinstance(each.event, ChallengePublished)
        ]
        bindings = [each.event for each in history if isinstance(each.event, EnvironmentBound)]
        if not versions:
            raise NotFound(f"There is no challenge {id_or_slug[:200]!r}.", code="CHALLENGE_NOT_FOUND")
        if version is not None and not 1 <= version <= len(versions):
            raise NotFound(f"{id_or_slug} has no version {version}; its latest is {len(versions)}.")
        published, time_us = versions[(version or len(versions)) - 1]
        return PublishedVersion(stream, published, time_us, len(versions), bindings[-1] if bindings else None)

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

    async def publish(self, challenge: Challenge, by: str, *, operator: bool) -> PublishedVersion:
        """Takes a validated challenge. Publishing the same content again gives the same version."""
        stream = challenge_id(challenge.slug)
        blobs = await asyncio.to_thread(
            lambda: [(part.event, Blob.of(part.content)) for part in parts.split(challenge)]
        )
        while True:
            stored = await self._log.read_stream(stream)
            history = (row.decoded().event for row in stored)
            last = [None, *(event for event in history if isinstance(event, ChallengePublished))][-1]
            if last and not reads_everything(by, operator=operator, keeper=last.owner):
                raise Forbidden(f"The slug {challenge.slug} belongs to {last.owner}. Choose another.")
            earlier = await self._log.read_versions(stream, last.parts) if last else {}
            entries, versions, commitments = _reusing_parts(blobs, earlier, len(stored))
            if last and last.parts == versions:
                return await self.find(stream, last.version)
            digests = parts.digests(commitments)
            published = await asyncio.to_thread(_publication, challenge, by, last, versions, digests)
            with contextlib.suppress(Conflict):
                await self._log.append(head_of(stream, stored), [*entries, Entry(published)])
                return await self.find(stream, published.version)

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


def _reusing_parts(
    blobs: list[tuple[ChallengePartStored, Blob]], earlier: dict[int, StoredEvent], stream_version: int
) -> tuple[list[Entry], tuple[int, ...], list[tuple[ChallengePartStored, bytes]]]:
    """An unchanged part keeps its commitment, so unchanged cases keep their digest."""
    unchanged = {row.content: row for row in earlier.values()}
    entries, versions, commitments = [], [], []
    for event, blob in blobs:
        row = unchanged.get(blob.data)
        if row and row.content_commitment:
            versions.append(row.version)
            commitments.append((event, row.content_commitment))
        else:
            entries.append(Entry(event, blob))
            versions.append(stream_version + len(entries))
            commitments.append((event, blob.commitment))
    return entries, tuple(versions), commitments


def _publication(
    challenge: Challenge,
    by: str,
    last: ChallengePublished | None,
    versions: tuple[int, ...],
    digests: tuple[str, str],
) -> ChallengePublished:
    return ChallengePublished(
        slug=challenge.slug,
        title=challenge.title,
        owner=last.owner if last else by,
        by=by,
        version=last.version + 1 if last else 1,
        digest=digests[0],
        cases_digest=digests[1],
        parts=versions,
        blueprint=challenge.blueprint,
        judge=judge_type(challenge.judge),
        scoring=challenge.scoring,
        allow_local_execution=challenge.allow_local_execution,
        cases=len(challenge.cases),
        public_cases=sum(case.visibility == "public" for case in challenge.cases),
        tasks=len(group_into_tasks(challenge)),
    )
