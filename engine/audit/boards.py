"""An export's boards, recomputed under the ranking rule that it names.

Where a tally is sealed, the entry's score cannot be recomputed. It is checked to be possible, and then taken
as published, so that every other row and rank can still be recomputed exactly.
"""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain import events
from runstone.engine.domain.episode.layout import task_count
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import released
from runstone.engine.domain.ranking.entries import Board, task_weights
from runstone.engine.domain.ranking.rows import UNRANKED, Assessment, Row, Table
from runstone.engine.domain.ranking.rules import RULES
from runstone.engine.domain.ranking.v2 import RANKED_EVENTS, RankedEpisode, Ranking
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.proof.statements import NotProved

# What a row's tallies decide, as opposed to its episodes' endings.
_FIGURES = (
    *("score", "interval", "completed_mean", "pass_at_k", "input_tokens", "output_tokens", "cost_usd"),
    *("calls", "trials_without_calls"),
    *("draws", "stopped_draws", "unjudged_draws", "tasks_undrawn", "cut_off", "no_answer"),
)
_EPISODES_IN_MEMORY = 1_000


class _SealedRuns(Struct):
    """Episodes whose tallies are sealed. Those that completed with every step scored are `whole`."""

    episodes: int = 0
    repeats: int = 0
    completed: int = 0
    whole: int = 0
    points: int = 0

    def add(self, episode: RankedEpisode) -> None:
        self.episodes += 1
        self.repeats += episode.created.spec.repeats
        if isinstance(episode.ending, events.Completed):
            self.completed += 1
            self.whole += not episode.ending.totals.unscored
            self.points += episode.ending.totals.points


class Boards:
    def __init__(self, rule: int, findings: Findings) -> None:
        if rule not in RULES:
            raise NotProved(f"This release does not know ranking rule {rule}.")
        self._ranking, self._findings = RULES[rule](), findings
        self.by_id, self.row_fields = self._ranking.boards, self._ranking.ROW_FIELDS
        # Each with whether its tally is sealed. The ranking holds only the one whose event it is reading.
        self._episodes: Shelf[str, tuple[RankedEpisode, bool]] = Shelf(_EPISODES_IN_MEMORY)
        # By entry, and by whether that has left a run behind, which is not known until the end.
        self._sealed: dict[tuple[str, bool], _SealedRuns] = defaultdict(_SealedRuns)

    def feed(self, where: EventLine, taken: Iterable[events.Event | None]) -> None:
        """`taken` are the events at one place in the log. None is a sealed tally."""
        for event in taken:
            if event and not isinstance(event, RANKED_EVENTS):
                continue
            if isinstance(self._ranking, Ranking):
                self._feed_rule_2(self._ranking, where, event)
            elif event:
                if isinstance(event, events.Ending):
                    self._require_readable_by_rule_1(where, event)
                self._ranking.feed(where.recording(event))

    def forget(self, episode_id: str) -> None:
        """Call it after each episode's last event."""
        episode, is_sealed = self._episodes.peek(episode_id) or (None, False)
        self._episodes.discard(episode_id)
        if episode and is_sealed and not episode.could_not_move:
            self._sealed[episode.entry.id, False].add(episode)
            if not episode.regrades_work:
                self._sealed[episode.entry.id, True].add(episode)

    def rows(self, board: Board, published: Iterable[Row]) -> list[Row]:
        """In order, the unranked last."""
        assessments = self._ranking.assessments(board.id)
        if any(self._sealed_of(each.row) for each in assessments):
            shown = {row.entry: row for row in published}
            assessments = [self._as_shown(board, each.row, shown) for each in assessments]
        standings = Table(assessments).standings()
        return standings.rows + standings.unranked

    def _feed_rule_2(self, ranking: Ranking, where: EventLine, event: events.Event | None) -> None:
        episode, is_sealed = self._episodes.peek(where.stream) or (None, False)
        ranking.episodes = {where.stream: episode} if episode else {}
        if event is None and episode:
            event, is_sealed = _empty_tally(episode), True
        elif isinstance(event, events.Tallied | released.Completed1):
            is_sealed = False
        if event:
            ranking.feed(where.recording(event))
        if episode := ranking.episodes.get(where.stream):
            self._episodes[where.stream] = episode, is_sealed
        else:
            self._episodes.discard(where.stream)

    def _require_readable_by_rule_1(self, where: EventLine, ending: events.Ending) -> None:
        """That rule would pass over any other ending, so naming it could keep a run off its board."""
        if not (where.body and isinstance(ending, released.Ending1)):
            message = (
                "The export names ranking rule 1, which cannot count a sealed or a later kind of ending."
            )
            self._findings.mismatch(where.stream, where.position, message)

    def _sealed_of(self, row: Row) -> _SealedRuns | None:
        return self._sealed.get((row.entry, row.left_behind > 0))

    def _as_shown(self, board: Board, row: Row, shown: dict[str, Row]) -> Assessment:
        """Ordered by the rounded score, which is all that a published row gives."""
        if (sealed := self._sealed_of(row)) and (published := shown.get(row.entry)):
            self._findings.counts["rows_bounded"] += 1
            low, high, must_rank = self._bounds(board, row.entry, sealed)
            if published.score is None and must_rank:
                self._findings.mismatch(
                    board.id, None, f"{row.model} by {row.owner} has every task drawn, and no score."
                )
            elif published.score is not None and not low <= published.score <= high:
                message = f"{row.model} by {row.owner} scores from {low} to {high}, not {published.score}."
                self._findings.mismatch(board.id, None, message)
            row = replace(row, **{name: getattr(published, name) for name in _FIGURES})
        return Assessment(row, UNRANKED if row.score is None else (100 - row.score, 0))

    def _bounds(self, board: Board, entry: str, sealed: _SealedRuns) -> tuple[float, float, bool]:
        """The lowest and highest possible scores, and whether every task is certain to have been drawn."""
        assert isinstance(self._ranking, Ranking)
        known, weights = self._ranking.drawn[entry], task_weights(board)
        more, full = sealed.repeats, FULL_POINTS * sum(weights)
        must_rank = not known.regrading and (sealed.completed > 0 or all(known.draws))
        if len(set(known.draws)) == 1 and sealed.whole == sealed.episodes:
            # Every task has as many draws as any other, so the totals are enough.
            points = sum(known.points) + sealed.points
            exact = as_score(Fraction(points, full * (known.draws[0] + more)))
            return exact, exact, must_rank
        tasks = list(zip(known.points, known.draws, weights, strict=True))
        low = sum(Fraction(points, draws + more) for points, draws, _ in tasks)
        high = sum(
            Fraction(points + more * weight * FULL_POINTS, draws + more) for points, draws, weight in tasks
        )
        return as_score(low / full), as_score(high / full), must_rank


def _empty_tally(episode: RankedEpisode) -> events.Tallied:
    none = (0,) * task_count(episode.created.task_sizes)
    return events.Tallied(events.Tally(none, none, none, 0, 0, 0, 0, 0, None), private=True)
