"""How one entry's new score moves the ranks on a board."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from fractions import Fraction
from operator import itemgetter

from msgspec import Struct

from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.ranking.entries import Entry

MOVES_SHOWN = 20

_deficit = itemgetter(0)


class Move(Struct, frozen=True):
    """A rank of None is unranked."""

    entry: str
    model: str
    owner: str
    rank_before: int | None
    rank_after: int | None


class Shift(Struct, frozen=True):
    """`own` is the entry whose score changed. Of the `others_moved`, `others` holds the best placed."""

    own: Move
    score_before: float | None
    score_after: float | None
    others: list[Move]
    others_moved: int


class Ladder:
    """Ranked entries as (1 - score, id), best first. A shift touches only those that it passes."""

    def __init__(self, scores: Iterable[tuple[Entry, Fraction | None]]) -> None:
        self._entries = {entry.id: (entry, score) for entry, score in scores}
        ranked = ((entry, score) for entry, score in self._entries.values() if score is not None)
        self._rungs = sorted((1 - score, entry.id) for entry, score in ranked)

    def shift(self, entry: Entry, score: Fraction | None, following: str | None = None) -> Shift:
        """With `following`, `others` holds that entry alone, if it moved."""
        _, old = self._entries.get(entry.id, (entry, None))
        if old is not None:
            del self._rungs[bisect_left(self._rungs, (1 - old, entry.id))]
        own = Move(entry.id, entry.model, entry.owner, self._rank(old), self._rank(score))

        # The entries below the old score each move up one, and those below the new score down one.
        was_above, is_above = self._first_below(old), self._first_below(score)
        passed = self._rungs[min(was_above, is_above) : max(was_above, is_above)]
        shown = passed[:MOVES_SHOWN] if following is None else [r for r in passed if r[1] == following]
        others = [self._passed(other, overtaken=is_above < was_above) for _, other in shown]

        self._entries[entry.id] = (entry, score)
        if score is not None:
            insort(self._rungs, (1 - score, entry.id))
        before, after = (None if each is None else as_score(each) for each in (old, score))
        return Shift(own, before, after, others, len(passed))

    def _rank(self, score: Fraction | None) -> int | None:
        return None if score is None else 1 + bisect_left(self._rungs, 1 - score, key=_deficit)

    def _first_below(self, score: Fraction | None) -> int:
        return len(self._rungs) if score is None else bisect_right(self._rungs, 1 - score, key=_deficit)

    def _passed(self, other: str, *, overtaken: bool) -> Move:
        entry, score = self._entries[other]
        rank = self._rank(score) or 0
        return Move(entry.id, entry.model, entry.owner, rank + (not overtaken), rank + overtaken)
