"""How the boards of one generation differ from another's, for a rebuild's dry run."""

from runstone.engine.domain.ranking.entries import Board
from runstone.engine.domain.ranking.rows import BoardDifference, Row
from runstone.engine.log.database import Queryable
from runstone.projections.leaderboard.boards import Revision, read_table, revisions


async def differences(connection: Queryable, old_schema: str, new_schema: str) -> list[BoardDifference]:
    """Both generations must have read up to the same event."""
    old, new = [
        {each.board.id: each for each in await revisions(connection, None, schema=schema)}
        for schema in (old_schema, new_schema)
    ]
    found: list[BoardDifference] = []
    for board in (each.board for each in (old | new).values()):
        before, after = await _rows(connection, old.get(board.id)), await _rows(connection, new.get(board.id))
        found += (
            _difference(board, row, before.get(entry), after.get(entry))
            for entry, row in (before | after).items()
            if before.get(entry) != after.get(entry)
        )
    return found


def _difference(board: Board, row: Row, old: Row | None, new: Row | None) -> BoardDifference:
    names = Row.__struct_fields__ if old and new else ()
    fields = tuple(name for name in names if getattr(old, name) != getattr(new, name))
    challenge = board.challenge
    return BoardDifference(
        challenge.slug, challenge.version, board.id, row.entry, row.model, fields, old, new
    )


async def _rows(connection: Queryable, revision: Revision | None) -> dict[str, Row]:
    if revision is None:
        return {}
    standings = (await read_table(connection, revision)).standings()
    return {row.entry: row for row in standings.rows + standings.unranked}
