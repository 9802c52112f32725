"""A harness's calls as they are stored for good. Each holds only what no earlier request held.

Every message, and every field's value, is a piece. It is written out as JSON text the first time, and is its
number from then on. A conversation is a shorter conversation and one more piece, and has a number too. So a
record grows with what was said, even where conversations run side by side or drop their oldest turns.
"""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from runstone.engine.domain.generation import Reply

Piece = int | str

_sorted = msgspec.json.Encoder(order="sorted").encode
_EMPTY_CONVERSATION = 0


class HarnessRequest(NamedTuple):
    """What a harness asked, less the model and whatever else the gateway decides."""

    route: str
    messages: list[Any]
    fields: dict[str, Any]


class StoredRequest(Struct, frozen=True):
    """Its messages are those of the conversation numbered `after`, and then these."""

    route: str
    after: int
    messages: tuple[Piece, ...]
    fields: dict[str, Piece]


class RecordedCall(Struct, frozen=True, omit_defaults=True):
    """`body` is the response as the harness got it, in zlib's format, and `reply` is what it says.

    A call that only counts tokens is `free`. One whose harness did not wait for its end is `abandoned`.
    """

    request: StoredRequest
    status: int
    body: bytes
    reply: Reply
    streamed: bool = False
    free: bool = False
    abandoned: bool = False


class RequestKey(NamedTuple):
    """Equal for equal requests of one transcript, whatever the order of their keys."""

    route: str
    conversation: int
    fields: frozenset[tuple[str, int]]


class Transcript:
    """Requests must be stored, and read back, in the order in which they were added."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._piece_numbers: dict[bytes, int] = {}
        self._links = [(_EMPTY_CONVERSATION, -1)]
        # How many messages each conversation has.
        self.lengths = [0]
        self._conversations: dict[tuple[int, int], int] = {}

    def add(self, request: HarnessRequest) -> StoredRequest:
        after, known = self._known_start(request.messages)
        messages = tuple(map(self._add_piece, request.messages[known:]))
        self._extend(after, [number for number, _ in messages])
        fields = {name: self._add_piece(value)[1] for name, value in request.fields.items()}
        return StoredRequest(request.route, after, tuple(piece for _, piece in messages), fields)

    def read(self, stored: StoredRequest) -> RequestKey:
        """Takes in what `add` once gave. Raises ValueError if it cannot be that."""
        if not 0 <= stored.after < len(self._links):
            raise ValueError("A request follows a conversation that is not on record.")
        conversation = self._extend(stored.after, list(map(self._read_piece, stored.messages)))
        fields = frozenset((name, self._read_piece(piece)) for name, piece in stored.fields.items())
        return RequestKey(stored.route, conversation, fields)

    def key_of(self, request: HarnessRequest) -> RequestKey | None:
        """None where its conversation is not on record."""
        conversation, known = self._known_start(request.messages)
        if known < len(request.messages):
            return None
        fields = ((name, self._number_of(value)) for name, value in request.fields.items())
        return RequestKey(request.route, conversation, frozenset(fields))

    def request(self, key: RequestKey) -> HarnessRequest:
        messages, conversation = [], key.conversation
        while conversation != _EMPTY_CONVERSATION:
            conversation, piece = self._links[conversation]
            messages.append(msgspec.json.decode(self._pieces[piece]))
        fields = {name: msgspec.json.decode(self._pieces[piece]) for name, piece in sorted(key.fields)}
        return HarnessRequest(key.route, messages[::-1], fields)

    def _number_of(self, value: Any) -> int:
        return self._piece_numbers.get(_sorted(value), -1)

    def _known_start(self, messages: list[Any]) -> tuple[int, int]:
        """The longest conversation on record that these messages begin with, and its length."""
        conversation = _EMPTY_CONVERSATION
        for length, message in enumerate(messages):
            if (longer := self._conversations.get((conversation, self._number_of(message)))) is None:
                return conversation, length
            conversation = longer
        return conversation, len(messages)

    def _extend(self, conversation: int, pieces: list[int]) -> int:
        for piece in pieces:
            self._links.append((conversation, piece))
            self.lengths.append(self.lengths[conversation] + 1)
            conversation = self._conversations[self._links[-1]] = len(self._links) - 1
        return conversation

    def _add_piece(self, value: Any) -> tuple[int, Piece]:
        text = _sorted(value)
        if (number := self._piece_numbers.get(text)) is not None:
            return number, number
        number = self._piece_numbers[text] = len(self._pieces)
        self._pieces.append(text)
        return number, msgspec.json.encode(value).decode()

    def _read_piece(self, piece: Piece) -> int:
        if isinstance(piece, str):
            return self._add_piece(msgspec.json.decode(piece))[0]
        if not 0 <= piece < len(self._pieces):
            raise ValueError("A request holds a piece that is not on record.")
        return piece
