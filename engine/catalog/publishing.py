"""Storing a challenge as a new version. Publishing the same content again gives the same version."""

import asyncio
import contextlib
from hashlib import sha256

from msgspec.structs import replace

from runstone.engine.domain.challenge import Challenge, group_into_tasks
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.events import parts
from runstone.engine.domain.events.catalog import ChallengeChecked, ChallengePartStored, ChallengePublished
from runstone.engine.domain.privacy import reads_everything
from runstone.engine.errors import Forbidden
from runstone.engine.log.appending import Blob, Conflict, NewEvent
from runstone.engine.log.store import EventLog, head_of

# An append holds up every other writer, so a large challenge is stored in several.
BYTES_IN_AN_APPEND = 4_000_000


async def store_version(
    log: EventLog, challenge: Challenge, by: str, *, operator: bool, checked: bool
) -> int:
    """Takes a validated challenge, and returns its version. Until that is recorded, no part counts."""
    while True:
        with contextlib.suppress(Conflict):
            return await _stored(log, challenge, by, operator=operator, checked=checked)


async def _stored(log: EventLog, challenge: Challenge, by: str, *, operator: bool, checked: bool) -> int:
    stream = challenge_id(challenge.slug)
    rows = await log.read_stream(stream)
    head, history = head_of(stream, rows), [row.decoded().event for row in rows]
    last = next((event for event in reversed(history) if isinstance(event, ChallengePublished)), None)
    # The first part claims the slug, or its private cases could end up in another user's stream.
    begun_by = history[0].by if history and isinstance(history[0], ChallengePartStored) else None
    owner = last.owner if last else begun_by or by
    if not reads_everything(by, operator=operator, keeper=owner):
        raise Forbidden(f"The slug {challenge.slug} belongs to {owner}. Choose another.")

    # An unchanged part keeps its commitment, so unchanged cases keep their digest.
    earlier = await _places_by_content(log, stream, last.parts if last else ())
    pending: list[NewEvent] = []
    versions, commitments = [], []
    for part in await asyncio.to_thread(lambda: list(parts.split(challenge))):
        blob = await asyncio.to_thread(Blob.of, part.content)
        if not (place := earlier and earlier.get(sha256(blob.data).digest())):
            if sum(len(entry.blob.data) for entry in pending if entry.blob) >= BYTES_IN_AN_APPEND:
                head, pending = await log.append(head, pending), []
            pending.append(NewEvent(replace(part.event, by=by), blob))
            place = head.version + len(pending), blob.commitment
        versions.append(place[0])
        commitments.append((part.event, place[1]))

    if not last or last.parts != tuple(versions):
        digest, cases_digest = parts.digests(commitments)
        last = ChallengePublished(
            slug=challenge.slug,
            title=challenge.title,
            owner=owner,
            by=by,
            version=last.version + 1 if last else 1,
            digest=digest,
            cases_digest=cases_digest,
            parts=tuple(versions),
            blueprint=challenge.blueprint,
            judge=challenge.judge.type_name(),
            scoring=challenge.scoring,
            allow_local_execution=challenge.allow_local_execution,
            cases=len(challenge.cases),
            public_cases=sum(case.visibility == "public" for case in challenge.cases),
            tasks=len(await asyncio.to_thread(group_into_tasks, challenge)),
            in_process=challenge.judge.checks_in_process,
            tagged=any(case.tags for case in challenge.cases),
        )
        pending.append(NewEvent(last))
    if checked and not any(isinstance(e, ChallengeChecked) and e.version == last.version for e in history):
        pending.append(NewEvent(ChallengeChecked(last.version, by)))
    await log.append(head, pending)
    return last.version


async def _places_by_content(
    log: EventLog, stream: str, versions: tuple[int, ...]
) -> dict[bytes, tuple[int, bytes]]:
    """Each part's version and commitment, under a hash of its content. One part is in memory at a time."""
    places = {}
    for version in versions:
        row = (await log.read_versions(stream, [version]))[version]
        if row.content is not None and row.content_commitment:
            content = parts.respelled(row.decoded().event, row.content)
            places[sha256(content).digest()] = version, row.content_commitment
    return places
