"""Harnesses: agents that users bring, as immutable versions. Each user has their own names."""

import asyncio
import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from runstone.engine.catalog.references import check_name, parse_reference
from runstone.engine.domain.digests import derived_id, digest_of
from runstone.engine.domain.events import HarnessRef
from runstone.engine.domain.events.catalog import HarnessPublished
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.errors import InvalidInput, TooLarge, UnknownName, WrongState
from runstone.engine.log.appending import Blob, NewEvent
from runstone.engine.log.store import EventLog
from runstone.sandbox.harness.source import MAX_HARNESS_BYTES, MAX_HARNESS_FILES, HarnessSource
from runstone.sandbox.images.dockerfile import image_name_fault


async def publish_harness(log: EventLog, owner: str, given: HarnessSource) -> HarnessRef:
    """What was published before keeps its version, so its runs stay one entry on a board."""
    source = await asyncio.to_thread(_normalised, given)
    digest, blob = await asyncio.to_thread(lambda: (digest_of(source), Blob.of(source)))

    def decide(history: list[Recorded]) -> Sequence[NewEvent]:
        if any(ref.digest == digest for ref in _refs(history)):
            return []
        return [NewEvent(HarnessPublished(owner, source.name, len(history) + 1, digest), blob)]

    history = await log.update(derived_id("hn", owner, source.name), decide)
    return next(ref for ref in _refs(history) if ref.digest == digest)


def harness_digest(given: HarnessSource) -> str:
    """The digest that it would be published under."""
    return digest_of(_normalised(given))


async def find_harness(log: EventLog, reference: str, user: str) -> HarnessRef:
    if not (named := parse_reference(reference, user)):
        raise InvalidInput("Name a harness as NAME, NAME@VERSION or OWNER/NAME.")
    refs = _refs(await log.history(derived_id("hn", named.owner, named.name)))
    if not (found := named.among(refs)):
        raise UnknownName("harness", reference)
    return found


async def harness_source(log: EventLog, harness: HarnessRef) -> HarnessSource:
    source = await log.read_content(harness.id, harness.version, HarnessSource)
    if source is None:
        raise WrongState(f"The harness {harness.name}@{harness.version} was erased.", code="CONTENT_ERASED")
    return source


def _normalised(source: HarnessSource) -> HarnessSource:
    """The one form of these files, whatever their order, owner or umask. Raises InvalidInput."""
    check_name(source.name, "harness")
    if source.image is not None and (fault := image_name_fault(source.image)):
        raise InvalidInput(f"The harness's image cannot be used: {fault}.")
    size = sum(len(file.content) for file in source.files)
    if size > MAX_HARNESS_BYTES or len(source.files) > MAX_HARNESS_FILES:
        raise TooLarge(f"A harness may have {MAX_HARNESS_FILES:,} files, and {MAX_HARNESS_BYTES:,} bytes.")
    kinds = {file.path: file.kind for file in source.files}
    if len(kinds) < len(source.files):
        raise InvalidInput("Two of the harness's files have one path.")
    for path in kinds:
        is_plain = path == posixpath.normpath(path) and path.split("/")[0] not in ("", ".", "..")
        parents = (kinds.get(str(parent), "folder") for parent in PurePosixPath(path).parents)
        if not is_plain or "\0" in path or len(path) > 1000 or any(kind != "folder" for kind in parents):
            raise InvalidInput(f"{path[:200]!r} is not a path within the harness's folder.")
    files = (
        replace(file, uid=0, gid=0, mode=0o755 if file.kind != "file" or file.mode & 0o100 else 0o644)
        for file in source.files
    )
    return replace(source, files=tuple(sorted(files, key=lambda file: file.path)))


def _refs(history: list[Recorded]) -> list[HarnessRef]:
    return [event.ref(each.stream) for each in history if isinstance(event := each.event, HarnessPublished)]
