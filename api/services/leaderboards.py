"""A challenge's boards, the events that changed them, and each entry's episodes."""

from msgspec.structs import asdict, replace

from runstone.api.paging import DEFAULT_LIMIT, cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.challenges import task_marks
from runstone.api.services.episodes import present
from runstone.api.services.leaderboard_choice import choose, kind_of, position_of
from runstone.api.services.past_episodes import as_it_was
from runstone.api.services.reading import access_to
from runstone.api.views.common import Page, as_time
from runstone.api.views.episodes import Episode
from runstone.api.views.leaderboards import BoardChoice, BoardFacts, Leaderboard, RankChange, TaskMarks
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.layout import case_count, task_count
from runstone.engine.domain.ranking.entries import Board
from runstone.engine.domain.ranking.rows import Table
from runstone.engine.errors import NotFound
from runstone.engine.judging.judges import JUDGES
from runstone.projections.leaderboard import timeline
from runstone.projections.leaderboard.boards import Revision, remembered_table
from runstone.projections.rows import END_OF_LOG, as_key


async def show(
    platform: Platform,
    id_or_slug: str,
    choice: BoardChoice,
    *,
    limit: int | None = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Leaderboard:
    """A `limit` of None gives the whole board."""
    choice, start = _continuing(choice, cursor)
    chosen = await choose(platform, id_or_slug, choice)
    table = await remembered_table(platform.pool, chosen.revision) if chosen.revision else Table(())
    page = table.standings(start, None if limit is None else page_size(limit))
    stop = start + max(len(page.rows), len(page.unranked))
    return Leaderboard(
        challenge=chosen.slug,
        version=chosen.version,
        board=choice.board,
        as_of=chosen.as_of,
        shown=_facts(chosen.revision) if chosen.revision else None,
        items=page.rows,
        unranked=page.unranked,
        ranked_entries=table.ranked,
        unranked_entries=table.unranked,
        next_cursor=f"{chosen.as_of}-{stop}" if stop < max(table.ranked, table.unranked) else None,
        boards=[_facts(each) for each in chosen.all_revisions],
        task_marks=await _task_marks(platform, chosen.revision.board) if chosen.revision else None,
    )


async def history(
    platform: Platform,
    id_or_slug: str,
    choice: BoardChoice,
    *,
    entry: str | None = None,
    limit: int = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Page[RankChange]:
    """Newest first. With `entry`, each change's `others` holds that entry alone, if it moved."""
    choice, before = _continuing(choice, cursor)
    chosen = await choose(platform, id_or_slug, choice)
    if chosen.revision is None:
        return Page([], None)
    found = await timeline.changes(
        platform.pool,
        chosen.revision,
        before=before or END_OF_LOG,
        limit=page_size(limit) + 1,
        following=entry or None,
    )
    changes, next_cursor = cut(found, limit, lambda change: f"{chosen.as_of}-{change.position}")
    return Page([_rank_change(change) for change in changes], next_cursor)


async def episodes(
    platform: Platform,
    caller: Caller,
    id_or_slug: str,
    entry: str,
    *,
    as_of: str | None = None,
    limit: int = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Page[Episode]:
    """Every attempt of an entry, newest first. With `as_of`, those begun by then, as they stood."""
    challenge = await platform.challenges.find(id_or_slug)
    await platform.projector.caught_up("leaderboard", "history", "provenance")
    before = number_in(cursor) or END_OF_LOG
    if (position := await position_of(platform, as_of) if as_of else None) is not None:
        before = min(before, position + 1)
    found = await timeline.episodes_of(
        platform.pool, challenge.id, as_key(entry), before=before, limit=page_size(limit) + 1
    )
    if found is None:
        raise NotFound(f"{challenge.published.slug} has no entry {entry[:100]!r}.", code="ENTRY_NOT_FOUND")
    summaries, next_cursor = cut(found, limit, lambda summary: summary.position)
    if position is not None:
        summaries = [await as_it_was(platform, each, position) for each in summaries]
    return Page(await present(platform, [access_to(caller, each) for each in summaries]), next_cursor)


def _continuing(choice: BoardChoice, cursor: str | None) -> tuple[BoardChoice, int]:
    """A cursor starts with a position, so that every page is of the same board whatever runs meanwhile."""
    if not cursor:
        return choice, 0
    position, _, place = cursor.partition("-")
    return replace(choice, as_of=str(number_in(position or cursor))), number_in(place or "-") or 0


def _facts(revision: Revision) -> BoardFacts:
    board = revision.board
    return BoardFacts(
        id=board.id,
        board=kind_of(board),
        version=board.challenge.version,
        environment_version=board.environment_version,
        environment=revision.environment,
        provenance_level=board.provenance_level,
        evaluation_scope=board.evaluation_scope,
        judge=board.judge,
        checked_in_process=board.checked_in_process,
        scoring=board.scoring,
        tasks=task_count(board.task_sizes),
        cases=case_count(board.task_sizes),
        position=revision.position,
        changed_at=as_time(revision.time_us),
    )


async def _task_marks(platform: Platform, board: Board) -> TaskMarks | None:
    return await task_marks(platform, board.challenge) if JUDGES[board.judge].grades_trials else None


def _rank_change(change: timeline.BoardChange) -> RankChange:
    shift = change.shift
    return RankChange(
        position=change.position,
        time=as_time(change.time_us),
        event=change.event,
        episode=change.episode,
        score_before=shift.score_before,
        score_after=shift.score_after,
        others=shift.others,
        others_moved=shift.others_moved,
        **asdict(shift.own),
    )
