"""An export's boards, recomputed under the ranking rule that it names.

Where a tally is sealed, the entry's score cannot be recomputed. It is checked to be possible, and then taken
as published, so that every other row and rank can still be recomputed exactly.
"""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from msgspec.structs import replace

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.records import EventLine
from runstone.engine.domain import events
from runstone.engine.domain.episode.scoring import as_score
from runstone.engine.domain.events import released
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.entries import Board, task_weights
from runstone.engine.domain.ranking.rows import UNRANKED, Assessment, Row, Table
from runstone.engine.domain.ranking.rules import RULES
from runstone.engine.domain.ranking.v2 import RankedEpisode, Ranking
from runstone.engine.domain.verdict import FULL_POINTS
from runstone.engine.proof.statements import NotProved

# What a row's tallies decide, as opposed to its episodes' endings.
_FIGURES = (
    *("score", "interval", "completed_mean", "pass_at_k", "input_tokens", "output_tokens", "cost_usd"),
    *("calls", "trials_without_calls"),
    *("draws", "stopped_draws", "unjudged_draws", "tasks_undrawn", "cut_off", "no_answer"),
)


class Boards:
    def __init__(self, rule: int, findings: Findings) -> None:
        if rule not in RULES:
            raise NotProved(f"This release does not know ranking rule {rule}.")
        self._ranking, self._findings = RULES[rule](), findings
        self.by_id, self.row_fields = self._ranking.boards, self._ranking.ROW_FIELDS
        self._sealed: set[str] = set()

    def feed(self, where: EventLine, taken: Iterable[events.Event | None]) -> None:
        """`taken` are the events at one place in the log. None is a sealed tally."""
        for event in taken:
            if isinstance(event, events.Ending) and not isinstance(self._ranking, Ranking):
                self._require_readable_by_rule_1(where, event)
            if event is None:
                self._sealed.add(where.stream)
            elif isinstance(event, events.Tallied | released.Completed1):
                self._sealed.discard(where.stream)
            if event := event or self._empty_tally(where.stream):
                self._ranking.feed(
                    Recorded(where.position, where.time_us, where.stream, where.version, event)
                )

    def rows(self, board: Board, published: Iterable[Row]) -> list[Row]:
        """In order, the unranked last."""
        assessments = self._ranking.assessments(board.id)
        if isinstance(self._ranking, Ranking):
            sealed = defaultdict(list)
            for episode in filter(None, map(self._ranking.episodes.get, self._sealed)):
                if episode.entry.board == board.id and not episode.could_not_move:
                    sealed[episode.entry.id].append(episode)
            if sealed:
                shown = {row.entry: row for row in published}
                assessments = [
                    self._as_shown(board, each.row, sealed[each.row.entry], shown) for each in assessments
                ]
        standings = Table(assessments).standings()
        return standings.rows + standings.unranked

    def _require_readable_by_rule_1(self, where: EventLine, ending: events.Ending) -> None:
        """That rule would pass over any other ending, so naming it could keep a run off its board."""
        if not (where.body and isinstance(ending, released.Ending1)):
            message = (
                "The export names ranking rule 1, which cannot count a sealed or a later kind of ending."
            )
            self._findings.mismatch(where.stream, where.position, message)

    def _empty_tally(self, stream: str) -> events.Tallied | None:
        if not isinstance(self._ranking, Ranking) or not (episode := self._ranking.episodes.get(stream)):
            return None
        none = (0,) * sum(count for _, count in episode.created.task_sizes)
        return events.Tallied(events.Tally(none, none, none, 0, 0, 0, 0, 0, None), private=True)

    def _as_shown(
        self, board: Board, row: Row, sealed: list[RankedEpisode], shown: dict[str, Row]
    ) -> Assessment:
        """Ordered by the rounded score, which is all that a published row gives."""
        if sealed and (published := shown.get(row.entry)):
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

    def _bounds(self, board: Board, entry: str, sealed: list[RankedEpisode]) -> tuple[float, float, bool]:
        """The lowest and highest possible scores, and whether every task is certain to have been drawn."""
        assert isinstance(self._ranking, Ranking)
        known, weights = self._ranking.drawn[entry], task_weights(board)
        more, full = sum(each.created.spec.repeats for each in sealed), FULL_POINTS * sum(weights)
        completions = [each.ending.totals for each in sealed if isinstance(each.ending, events.Completed)]
        must_rank = not known.regrading and (bool(completions) or all(known.draws))
        if len(set(known.draws)) == 1 and sum(not totals.unscored for totals in completions) == len(sealed):
            # Every task has as many draws as any other, so the totals are enough.
            points = sum(known.points) + sum(totals.points for totals in completions)
            exact = as_score(Fraction(points, full * (known.draws[0] + more)))
            return exact, exact, must_rank
        tasks = list(zip(known.points, known.draws, weights, strict=True))
        low = sum(Fraction(points, draws + more) for points, draws, _ in tasks)
        high = sum(
            Fraction(points + more * weight * FULL_POINTS, draws + more) for points, draws, weight in tasks
        )
        return as_score(low / full), as_score(high / full), must_rank
