"""How the boards of one generation differ from another's, for a rebuild's dry run."""

from msgspec import Struct

from runstone.engine.domain.ranking_rows import Row
from runstone.engine.log.database import Queryable
from runstone.projections.leaderboard.boards import NOW, Revision, read_table, revisions


class Difference(Struct, frozen=True):
    """`old` or `new` is None where only one generation has the row. `fields` are those that differ."""

    challenge: str
    version: int
    board: str
    entry: str
    model: str
    fields: tuple[str, ...]
    old: Row | None
    new: Row | None

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            what = "added" if self.old is None else "removed"
        else:
            what = ", ".join(
                f"{name} {getattr(self.old, name)} -> {getattr(self.new, name)}" for name in self.fields
            )
        return f"{self.challenge} v{self.version}, {self.model}: {what}"


async def differences(
    connection: Queryable, old_schema: str, new_schema: str, as_of: int = NOW
) -> list[Difference]:
    """Give as `as_of` a position that both have read, or the one ahead differs by what it read since."""
    old, new = [
        {each.board.id: each for each in await revisions(connection, None, as_of, schema)}
        for schema in (old_schema, new_schema)
    ]
    found = []
    for board in (each.board for each in (old | new).values()):
        before, after = await _rows(connection, old.get(board.id)), await _rows(connection, new.get(board.id))
        for entry, row in (before | after).items():
            was, becomes = before.get(entry), after.get(entry)
            if was != becomes:
                fields = (
                    name
                    for name in Row.__struct_fields__
                    if getattr(was, name, None) != getattr(becomes, name, None)
                )
                challenge = board.challenge
                found.append(
                    Difference(
                        challenge.slug,
                        challenge.version,
                        board.id,
                        entry,
                        row.model,
                        tuple(fields),
                        was,
                        becomes,
                    )
                )
    return found


async def _rows(connection: Queryable, revision: Revision | None) -> dict[str, Row]:
    if revision is None:
        return {}
    standings = (await read_table(connection, revision)).standings()
    return {row.entry: row for row in standings.rows + standings.unranked}
