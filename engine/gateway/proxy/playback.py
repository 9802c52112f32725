"""Answer requests from a record, and say how one that is not in it differs."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

import msgspec

from runstone.engine.domain.transcript import HarnessRequest, RecordedCall, RequestKey, Transcript
from runstone.engine.gateway.proxy.protocols import ROUTES

_CANDIDATES = 2_000
_PLACES_SHOWN = 5
_BEFORE, _AFTER = 40, 120
_WORD = re.compile(rb"\w+")
_ABSENT = object()


class Playback:
    """Each recorded reply is given once. Equal requests get theirs in the order of the record."""

    def __init__(self, calls: Iterable[RecordedCall]) -> None:
        self.transcript = Transcript()
        self._waiting: dict[RequestKey, deque[tuple[int, RecordedCall]]] = {}
        keyed, turn = [], 0
        for call in calls:
            keyed.append((self.transcript.read(call.request), turn + 1, call))
            turn += not call.free
        # A harness that gave up on a call and asked again went on with the second reply.
        for key, turn, call in sorted(keyed, key=lambda each: each[2].abandoned):
            self._waiting.setdefault(key, deque()).append((turn, call))
        self.recorded = [(key, call) for key, _, call in keyed]
        self.unused = sum(not call.abandoned for *_, call in keyed)

    def take(self, request: HarnessRequest) -> RecordedCall | None:
        key = self.transcript.key_of(request) if self._waiting else None
        return self.take_by_key(key)[1] if key and self.waits_for(key) else None

    def waits_for(self, key: RequestKey) -> bool:
        return bool(self._waiting.get(key))

    def take_by_key(self, key: RequestKey) -> tuple[int, RecordedCall]:
        """With its turn."""
        turn, call = self._waiting[key].popleft()
        self.unused -= not call.abandoned
        return turn, call

    def first_unused_turn(self) -> int | None:
        """Counting from 1, the first recorded call that has not been made again."""
        waiting = (each for calls in self._waiting.values() for each in calls)
        return min((turn for turn, call in waiting if not call.abandoned), default=None)

    def difference(self, request: HarnessRequest) -> str:
        """From the most alike of the requests that have not been made again."""
        if self.transcript.key_of(request) in self._waiting:
            return "The harness has made this very request more often than the record holds it."
        unused = (key for key, calls in self._waiting.items() if calls)
        candidates = list(islice(unused, _CANDIDATES)) or list(self._waiting)[-1:]
        if not candidates:
            return "The record holds no call."
        words = _words(request)
        recorded = max(map(self.transcript.request, candidates), key=lambda other: _alike(words, other))
        places = list(islice(_differences("", _as_sent(recorded), _as_sent(request)), _PLACES_SHOWN + 1))
        more = ["and more."] if len(places) > _PLACES_SHOWN else []
        return "\n".join(["It differs from the nearest recorded request in:", *places[:_PLACES_SHOWN], *more])


def _as_sent(request: HarnessRequest) -> dict[str, Any]:
    return {"route": request.route, ROUTES[request.route].history: request.messages} | request.fields


def _words(request: HarnessRequest) -> set[bytes]:
    return set(_WORD.findall(msgspec.json.encode(request)))


def likeness(one: HarnessRequest, other: HarnessRequest) -> float:
    """The share of their words that they have in common."""
    return _alike(_words(one), other)


def _alike(words: set[bytes], other: HarnessRequest) -> float:
    others = _words(other)
    return len(words & others) / len(words | others)


def _differences(path: str, recorded: Any, now: Any) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key in recorded | now:
            yield from _differences(f"{path}.{key}", recorded.get(key, _ABSENT), now.get(key, _ABSENT))
    elif isinstance(recorded, list) and isinstance(now, list):
        for index, pair in enumerate(zip_longest(recorded, now, fillvalue=_ABSENT)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif (before := _written(recorded)) != (after := _written(now)):
        shared = next(n for n, (one, other) in enumerate(zip_longest(before, after)) if one != other)
        before, after = (_window(text, max(0, shared - _BEFORE)) for text in (before, after))
        yield f"  {path[1:200]}\n    recorded: {before}\n    now:      {after}"


def _written(value: Any) -> str:
    return "(nothing)" if value is _ABSENT else msgspec.json.encode(value).decode()


def _window(text: str, start: int) -> str:
    end = start + _BEFORE + _AFTER
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")
