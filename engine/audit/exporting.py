"""Writes an export, a page of the log at a time. No connection is held while the reader catches up."""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from hashlib import sha256

from msgspec import Raw

from runstone.engine.audit import records
from runstone.engine.audit.disclosure import Disclosure
from runstone.engine.audit.records import EventLine, HiddenLine, Published
from runstone.engine.audit.trust import with_keys
from runstone.engine.domain import privacy
from runstone.engine.domain.events import chain, wire
from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased
from runstone.engine.domain.ranking.rules import CURRENT_RULE
from runstone.engine.errors import WrongState
from runstone.engine.log.database import Queryable
from runstone.engine.log.store import read_range
from runstone.engine.proof.leaves import cover_of, leaf_of
from runstone.engine.proof.notary import Notary
from runstone.engine.proof.notes import sign
from runstone.engine.proof.tree import first_marked

PAGE_EVENTS = 2_000
PAGE_CONTENT_BYTES = 8 * 2**20
SURVEY_EVENTS = 20_000


async def export(
    database: Queryable,
    notary: Notary,
    disclosure: Disclosure,
    results_size: int,
    results: AsyncIterable[Sequence[Published]],
) -> AsyncIterator[bytes]:
    """Results come before the checkpoint is signed, so that it covers every event that they rest on."""
    digest = sha256()

    def written(lines: Sequence[object]) -> bytes:
        chunk = records.encode_lines(lines)
        digest.update(chunk)
        return chunk

    marked_from = await first_marked(database)
    header = records.Header(
        records.FORMAT, records.VERSION, disclosure.subject, results_size, marked_from, CURRENT_RULE
    )
    yield written([header])
    async for published in results:
        yield written(published)
    checkpoint, keys = await notary.notarise()
    yield written([with_keys(checkpoint, keys.lineage)])

    await _survey(database, disclosure, checkpoint.size)
    withheld: Counter[str | None] = Counter()
    erased: set[int] = set()
    for start in range(0, checkpoint.size, PAGE_EVENTS):
        stop = min(start + PAGE_EVENTS, checkpoint.size)
        async for lines in _page(database, disclosure, start, stop, marked_from):
            shown = [line for line in lines if isinstance(line, EventLine)]
            withheld["hidden"] += len(lines) - len(shown)
            withheld.update(line.omitted if line.salt else "sealed" for line in shown)
            erased.update(line.position for line in shown if line.omitted == "erased")
            yield written(lines)
    await _require_erased_before(database, erased, checkpoint.size)
    yield written([records.Withheld.of(withheld)])
    yield written([records.Signature(sign(records.signature_text(digest.digest()), keys.signer))])


async def _require_erased_before(database: Queryable, erased: set[int], size: int) -> None:
    """An erasure after the checkpoint is not in the export, which would then fail as a dishonest one does."""
    statement = "SELECT type, body FROM events WHERE stream = $1 AND position >= $2"
    for row in await database.fetch(statement, LOG_STREAM, size):
        if isinstance(event := wire.decode(*row), BlobErased) and event.position in erased:
            raise WrongState("Content was erased while this export was being made. Export again.")


async def _survey(database: Queryable, disclosure: Disclosure, size: int) -> None:
    if types := wire.wire_types(*disclosure.learns_from):
        for start in range(0, size, SURVEY_EVENTS):
            for recorded in await read_range(database, start, min(start + SURVEY_EVENTS, size), types):
                disclosure.learn(recorded)


async def _page(
    database: Queryable, disclosure: Disclosure, start: int, stop: int, marked_from: int
) -> AsyncIterator[list[EventLine | HiddenLine]]:
    lines = await _lines(database, disclosure, start, stop, marked_from)
    wanted = [
        (index, line)
        for index, line in enumerate(lines)
        if isinstance(line, EventLine) and _disclose(line, disclosure)
    ]
    given = 0
    while wanted:
        contents = await _first_contents(database, [line.position for _, line in wanted])
        filled, wanted = wanted[: len(contents)], wanted[len(contents) :]
        for (_, line), (salt, content) in zip(filled, contents, strict=True):
            if content is None:
                line.omitted = "erased"
            else:
                line.content_salt, line.content = salt, Raw(content)
        if wanted:
            yield lines[given : wanted[0][0]]
            for _, line in filled:
                line.content = records.ABSENT
            given = wanted[0][0]
    yield lines[given:]


async def _lines(
    database: Queryable, disclosure: Disclosure, start: int, stop: int, marked_from: int
) -> list[EventLine | HiddenLine]:
    """Shown events have their bodies, and no content yet. Hashes are given as stored, right or wrong."""
    rows = await database.fetch(
        "SELECT position, time_us, stream, version, type, hash, previous_hash, salt, body, content_commitment"
        " FROM events WHERE position >= $1 AND position < $2 ORDER BY position",
        start,
        stop,
    )
    lines: list[EventLine | HiddenLine] = []
    for position, time_us, stream, version, kind, hashed, previous, salt, body, content in rows:
        time = chain.time_commitment(salt, time_us)
        cover = cover_of(time, hashed, previous, kind, body, marked=position >= marked_from)
        if not disclosure.shows(position, stream, version):
            lines.append(HiddenLine(position, cover))
            continue
        leaf = leaf_of(position, cover)
        line = EventLine(position, stream, version, kind, leaf, time_us, salt, Raw(body), content)
        if version > 1 and not disclosure.shows_whole(stream):
            line.previous = previous
        lines.append(line)
    return lines


def _disclose(line: EventLine, disclosure: Disclosure) -> bool:
    """Takes from the line what the reader may not see. True where its content is to be added."""
    has_content = line.content_commitment is not None
    if disclosure.reads_everything(line.stream):
        return has_content
    event = wire.decode(line.type, line.body)
    if privacy.has_private_facts(event):
        line.body_commitment = chain.commitment(line.salt or b"", line.body)
        line.time_commitment = chain.time_commitment(line.salt or b"", line.time_us)
        line.time_us, line.salt, line.body = 0, None, records.ABSENT
        return False
    if has_content and privacy.has_private_content(event):
        line.omitted = "private"
        return False
    return has_content


async def _first_contents(database: Queryable, positions: list[int]) -> list[tuple[bytes, bytes | None]]:
    """As many as fit in a page, and at least one."""
    rows = await database.fetch(
        "SELECT salt, content FROM ("
        "  SELECT position, salt, content, sum(octet_length(content))"
        "    OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before"
        "  FROM unnest($1::bigint[]) position LEFT JOIN blobs USING (position)"
        ") sized WHERE coalesce(bytes_before, 0) < $2 ORDER BY position",
        positions,
        PAGE_CONTENT_BYTES,
    )
    return [(salt, content) for salt, content in rows]
