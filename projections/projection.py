"""What a projection is: tables in a schema of its own, and a function that brings them up to date."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from runstone.engine.domain.events import Event
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection


@dataclass(frozen=True)
class Projection:
    """Readers query the schema `name`. A rebuild fills another and renames it, so SQL here says `{schema}`.

    `apply(connection, schema, batch)` is given the next events of the types in `reads`, in log order and
    never none, inside the transaction that moves the cursor. It is that schema's only writer. It keeps no
    state between calls, and the rows that it leaves must not depend on where batches begin and end. If it
    raises, the projection halts at the event that caused it.

    `indexes` are those that only readers need: a rebuild makes them after the rows, which is quicker.
    Raise `code_version` with any change to the tables or to what is put in them, and it rebuilds by itself.
    """

    name: str
    code_version: int
    reads: tuple[type[Event], ...]
    tables: str
    apply: Callable[[Connection, str, Sequence[Recorded]], Awaitable[None]]
    indexes: str = ""
