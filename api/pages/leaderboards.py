"""A challenge's boards, and the runs behind a row."""

from litestar import get
from litestar.di import Provide
from litestar.params import FromPath, FromQuery
from msgspec.structs import replace

from runstone.api.pages.charts import ENTRIES_CHARTED, RankChart, rank_chart, rank_line
from runstone.api.pages.formats import link
from runstone.api.pages.history import RUNS_SHOWN, with_ticked
from runstone.api.pages.rendering import Html, render
from runstone.api.platform import Platform
from runstone.api.request import ApiRequest, Cursor
from runstone.api.routes.leaderboards import AsOf, Choice, board_choice
from runstone.api.services import challenges, leaderboards
from runstone.api.services.board_tags import board_by_tag
from runstone.api.services.reading import is_keeper
from runstone.api.services.regrade_plan import has_earlier_boards
from runstone.api.views.leaderboards import BoardChoice, Leaderboard, RankChange

ROWS_SHOWN = 50
CHANGES_CHARTED = 40
ENTRIES_SIDE_BY_SIDE = 8


@get(
    "/challenges/{id:str}/leaderboard",
    scope="read:challenges",
    dependencies={"choice": Provide(board_choice)},
)
async def leaderboard_page(
    request: ApiRequest, id: FromPath[str], choice: Choice, cursor: Cursor = None
) -> Html:
    platform = request.platform
    board = await leaderboards.show(platform, id, choice, limit=ROWS_SHOWN, cursor=cursor)
    changes, chart = await charted_changes(platform, board, choice)
    challenge = await challenges.show(platform, id, board.version)
    may_regrade = request.caller.has("write:challenges") and is_keeper(request.caller, challenge.owner)
    return render(
        request,
        "leaderboard",
        challenge=challenge,
        may_regrade=may_regrade and await has_earlier_boards(platform, board),
        choice=choice,
        board=board,
        changes=changes,
        chart=chart,
        entry_address=lambda entry: link(
            f"{request.scope['path']}/{entry}", as_of=board.as_of if choice.as_of else None
        ),
        run_address="/episodes/{}".format,
    )


async def charted_changes(
    platform: Platform, board: Leaderboard, choice: BoardChoice
) -> tuple[list[RankChange], RankChart]:
    # Runs that end meanwhile must not reach the chart alone.
    same = replace(choice, as_of=str(board.as_of))
    changes = (await leaderboards.history(platform, board.challenge, same, limit=CHANGES_CHARTED)).items
    lists_every_move = all(len(change.others) == change.others_moved for change in changes)
    lines = []
    for row in board.items[:ENTRIES_CHARTED]:
        moves = changes
        if not lists_every_move:
            own = await leaderboards.history(
                platform, board.challenge, same, entry=row.entry, limit=CHANGES_CHARTED
            )
            moves = own.items
        lines.append(rank_line(row, moves))
    return changes, rank_chart(lines)


@get("/challenges/{id:str}/tags", scope="read:challenges", dependencies={"choice": Provide(board_choice)})
async def board_tags_page(
    request: ApiRequest, id: FromPath[str], choice: Choice, tag: FromQuery[str] = "", cursor: Cursor = None
) -> Html:
    platform = request.platform
    board = await board_by_tag(
        platform, request.caller, id, choice, limit=ENTRIES_SIDE_BY_SIDE, cursor=cursor
    )
    names = list(board.items[0].by_tag) if board.items else []
    return render(
        request,
        "board_tags",
        challenge=await challenges.show(platform, id, board.version),
        choice=choice,
        board=board,
        names=names,
        tag=tag if tag in names else next(iter(names), None),
    )


@get("/challenges/{id:str}/leaderboard/{entry:str}", scope=("read:challenges", "read:episodes"))
async def entry_page(
    request: ApiRequest, id: FromPath[str], entry: FromPath[str], as_of: AsOf = None, cursor: Cursor = None
) -> Html:
    platform, caller = request.platform, request.caller
    page = await leaderboards.episodes(
        platform, caller, id, entry, as_of=as_of, limit=RUNS_SHOWN, cursor=cursor
    )
    version = page.items[0].challenge.version if page.items else None
    challenge = await challenges.show(platform, id, version)
    return render(
        request,
        "entry",
        challenge=challenge,
        page=page,
        as_of=as_of,
        **await with_ticked(request, page.items),
    )


HANDLERS = [leaderboard_page, board_tags_page, entry_page]
