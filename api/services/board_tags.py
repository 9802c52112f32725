"""A board's scores by tag. They cost a pass over every task of every row, so a board comes without them."""

import asyncio
from itertools import chain

from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.platform import Platform
from runstone.api.services import leaderboards
from runstone.api.services.episode_tags import tagged_suite
from runstone.api.services.reading import is_keeper
from runstone.api.views.leaderboards import BoardChoice
from runstone.api.views.tags import BoardByTag, EntryByTag
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import Suite
from runstone.engine.domain import privacy
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.ranking.entries import Board
from runstone.engine.domain.ranking.rows import Row
from runstone.engine.domain.ranking.tags import ByTag, TagScore, board_group, entry_score, for_each_group
from runstone.engine.judging.versions import gives_part_marks
from runstone.projections.leaderboard.boards import revisions, stored_draws
from runstone.projections.leaderboard.projection import decode_draws

ROWS_PER_READ = 20


async def board_by_tag(
    platform: Platform,
    caller: Caller | None,
    id_or_slug: str,
    choice: BoardChoice,
    *,
    limit: int | None = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> BoardByTag:
    """With no `caller`, what anyone may see."""
    board = await leaderboards.show(platform, id_or_slug, choice, limit=limit, cursor=cursor)
    rows, by_tag = board.items + board.unranked, list[ByTag]()
    found = await revisions(platform.pool, challenge_id(board.challenge), board.as_of)
    revision = next((each for each in found if board.shown and each.board.id == board.shown.id), None)
    if revision and (suite := await tagged_suite(platform, revision.board.challenge)):
        sees_everything = caller is not None and is_keeper(caller, revision.board.challenge.owner)
        scorer = await asyncio.to_thread(_Scorer, revision.board, suite, sees_everything)
        for start in range(0, len(rows), ROWS_PER_READ):
            some = rows[start : start + ROWS_PER_READ]
            stored = await stored_draws(platform.pool, revision, [row.entry for row in some])
            by_tag += await asyncio.to_thread(scorer.scores, some, stored)
    items = [
        EntryByTag(
            row.rank, row.entry, row.model, row.owner, row.skill, row.harness, row.settings, row.score, scores
        )
        for row, scores in zip(rows, by_tag or [{} for _ in rows], strict=True)
    ]
    return BoardByTag(board.challenge, board.version, board.as_of, items, board.next_cursor)


class _Scorer:
    def __init__(self, board: Board, suite: Suite, sees_everything: bool) -> None:
        tasks = suite.all_tasks if board.evaluation_scope == "full_suite" else suite.public_tasks
        cases, layout = list(chain.from_iterable(tasks)), Layout(board.task_sizes, 1)
        groups = privacy.tag_groups(
            cases,
            suite.challenge.public_tags,
            sees_everything=sees_everything,
            part_marks=gives_part_marks(board.judge),
        )
        self._sees_everything = sees_everything
        self._groups = for_each_group(groups, lambda group: board_group(group, layout, board.scoring))
        self._has_private = for_each_group(
            groups, lambda group: any(cases[at].visibility == "private" for at in group)
        )

    def scores(self, rows: list[Row], stored: dict[str, bytes]) -> list[ByTag]:
        return [self._scores(row, stored[row.entry]) for row in rows]

    def _scores(self, row: Row, stored: bytes) -> ByTag:
        drawn = decode_draws(stored)
        sees_private = privacy.sees_private_groups(row, sees_everything=self._sees_everything)
        return {
            name: {
                value: entry_score(group, drawn)
                if sees_private or not self._has_private[name][value]
                else TagScore(None, len(group.cases), None)
                for value, group in values.items()
            }
            for name, values in self._groups.items()
        }
