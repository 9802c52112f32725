"""A mapping whose memory is bounded: what has not been used lately waits in a temporary file."""

import io
import pickle
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from runstone.engine.errors import Unavailable

K = TypeVar("K", str, bytes)
V = TypeVar("V")

SMALL_VALUES = 5_000

_CACHE_KIB = 4_096
_FILTER_BYTES = 2**22


class Shelf(Generic[K, V]):
    """No value may be None. One that `get` gave may be changed in place, until `size` other keys are used.

    At most twice `size` values are in memory. Values may refer to the `shared` objects, which stay there.
    """

    def __init__(self, size: int = SMALL_VALUES, shared: Sequence[object] = ()) -> None:
        self._size, self._shared = size, shared
        self._recent: dict[K, V] = {}
        self._older: dict[K, V] = {}
        self._file: _File | None = None

    def get(self, key: K) -> V | None:
        if (value := self._recent.get(key)) is None and (value := self.peek(key)) is not None:
            self[key] = value
        return value

    def peek(self, key: K) -> V | None:
        """For a value that is only read, which then need not be written out again."""
        value = self._recent.get(key)
        if value is None and (value := self._older.get(key)) is None and self._file:
            value = self._file.read(key)
        return value

    def __setitem__(self, key: K, value: V) -> None:
        if len(self._recent) >= self._size and key not in self._recent:
            self._put_away()
        self._recent[key] = value

    def discard(self, key: K) -> None:
        self._recent.pop(key, None)
        self._older.pop(key, None)
        if self._file:
            self._file.delete(key)

    def values(self) -> Iterator[V]:
        held = self._older | self._recent
        if self._file:
            yield from (value for key, value in self._file.items() if key not in held)
        yield from held.values()

    def _put_away(self) -> None:
        if unused := [(key, value) for key, value in self._older.items() if key not in self._recent]:
            self._file = self._file or _File(self._shared)
            self._file.write(unused)
        self._older, self._recent = self._recent, {}


class _File:
    """SQLite unlinks it at once, so no other process reads it and nothing is left after a kill."""

    def __init__(self, shared: Sequence[object]) -> None:
        self._shared = shared
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};"
            " CREATE TABLE shelf (key PRIMARY KEY, value)"
        )
        # A Bloom filter with one hash. Most keys that are asked for are new, and it spares them a query.
        self._written = bytearray(_FILTER_BYTES)

    def write(self, items: Sequence[tuple[str | bytes, object]]) -> None:
        for key, value in items:
            byte, bit = _place_in_filter(key)
            self._written[byte] |= bit
            self._execute("REPLACE INTO shelf VALUES (?, ?)", key, self._pack(value))

    def read(self, key: str | bytes) -> Any:
        row = self._may_hold(key) and self._execute("SELECT value FROM shelf WHERE key = ?", key).fetchone()
        return self._unpack(row[0]) if row else None

    def delete(self, key: str | bytes) -> None:
        if self._may_hold(key):
            self._execute("DELETE FROM shelf WHERE key = ?", key)

    def items(self) -> Iterator[tuple[Any, Any]]:
        return ((key, self._unpack(value)) for key, value in self._execute("SELECT * FROM shelf"))

    def _may_hold(self, key: str | bytes) -> int:
        byte, bit = _place_in_filter(key)
        return self._written[byte] & bit

    def _execute(self, statement: str, *arguments: object) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, arguments)
        except sqlite3.OperationalError as error:
            raise Unavailable(
                f"An export this large needs a temporary file, which cannot be written: {error}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def _pack(self, value: object) -> bytes:
        if not self._shared:
            return pickle.dumps(value)
        pickler = _Pickler(packed := io.BytesIO())
        pickler.places = {id(each): place for place, each in enumerate(self._shared)}
        pickler.dump(value)
        return packed.getvalue()

    def _unpack(self, packed: bytes) -> Any:
        if not self._shared:
            return pickle.loads(packed)
        unpickler = _Unpickler(io.BytesIO(packed))
        unpickler.shared = self._shared
        return unpickler.load()


def _place_in_filter(key: str | bytes) -> tuple[int, int]:
    hashed = hash(key)
    return (hashed >> 3) % _FILTER_BYTES, 1 << (hashed & 7)


class _Pickler(pickle.Pickler):
    places: dict[int, int]

    def persistent_id(self, obj: object) -> int | None:
        return self.places.get(id(obj))


class _Unpickler(pickle.Unpickler):
    shared: Sequence[object]

    def persistent_load(self, pid: int) -> object:
        return self.shared[pid]
