"""What this deployment publishes, read from the projections' rows for an export's manifest."""

from collections.abc import AsyncIterator, Sequence

from runstone.api.services.reading import episodes_before
from runstone.engine.audit.records import Published, PublishedBoard, PublishedEpisode, Subject
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.log.database import Queryable
from runstone.projections.history import queries as history
from runstone.projections.leaderboard.boards import read_table, revisions
from runstone.projections.provenance.queries import provenance

PROJECTIONS_READ = ("history", "provenance", "leaderboard")


async def published_results(
    database: Queryable, subject: Subject, size: int
) -> AsyncIterator[Sequence[Published]]:
    """The projections must have read `size` events. Boards are as of then; an episode may be further on."""
    async for summaries in _summaries(database, subject, size):
        labels = await provenance(database, [summary.id for summary in summaries])
        yield [PublishedEpisode.of(each, labels[each.id]) for each in summaries if each.id in labels]
    if subject.episode:
        return
    for revision in await revisions(database, subject.challenge, size - 1):
        standings = (await read_table(database, revision)).standings()
        yield [PublishedBoard(revision.board, standings.rows + standings.unranked)]


async def _summaries(database: Queryable, subject: Subject, before: int) -> AsyncIterator[list[Summary]]:
    if subject.episode:
        summary = await history.episode(database, subject.episode)
        yield [summary] if summary else []
        return
    async for page in episodes_before(database, subject.challenge, before):
        yield page
